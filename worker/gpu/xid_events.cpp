#include "worker/gpu/xid_events.h"

#include <chrono>
#include <map>
#include <set>
#include <thread>

#include "logs/digest.h"
#include "worker/gpu/nvml.h"

namespace fleetpeak::worker {

void listen_for_xids(const InspectionSink& send) {
  constexpr unsigned wait_ms = 1000;
  constexpr auto pause_after_error = std::chrono::milliseconds(100);
  nvml::EventSet events = nullptr;
  if (!nvml::start()) nvml::call(nvml::nvmlEventSetCreate, &events);
  // A card that has fallen off the bus no longer gives its address.
  std::map<nvml::Handle, std::string> bus_ids;
  const unsigned count = events != nullptr ? nvml::get(nvml::nvmlDeviceGetCount_v2).value_or(0) : 0;
  for (unsigned index = 0; index < count; ++index) {
    const std::optional<nvml::Handle> card = nvml::get(nvml::nvmlDeviceGetHandleByIndex_v2, index);
    const auto pci = card ? nvml::get(nvml::nvmlDeviceGetPciInfo_v3, *card) : std::nullopt;
    if (pci && nvml::call(nvml::nvmlDeviceRegisterEvents, *card, nvml::xid_event, events) == nvml::success)
      bus_ids[*card] = nvml::bus_id_of(*pci);
  }
  pb::Inspection opening;
  if (bus_ids.empty()) add_unread(opening, "Xids during the run", "NVML does not send them here");
  send(opening);

  // One fault can raise hundreds.
  std::set<std::pair<nvml::Handle, unsigned long long>> heard;
  while (!bus_ids.empty()) {
    nvml::EventData data{};
    const int status = nvml::call(nvml::nvmlEventSetWait_v2, events, &data, wait_ms);
    if (status != nvml::success && status != nvml::timed_out) std::this_thread::sleep_for(pause_after_error);
    if (status != nvml::success || data.type != nvml::xid_event || !bus_ids.contains(data.device) ||
        heard.size() >= logs::most_events_of_a_kind || !heard.emplace(data.device, data.data).second)
      continue;
    pb::Inspection part;
    pb::LogEvent& event = *part.add_events();
    event.set_kind(pb::LogEvent::XID);
    event.set_pci_bus_id(bus_ids.at(data.device));
    event.set_number(static_cast<unsigned>(data.data));
    send(part);
  }
}

}  // namespace fleetpeak::worker
