#include "worker/simulator/simulated_node.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/input.h"
#include "worker/gpu/cuda_errors.h"
#include "worker/simulator/simulated_clock.h"

namespace fleetpeak::worker {
namespace {

constexpr int first_bus = 0x18;
constexpr int buses_per_slot = 3;

std::string uuid_from(const char* prefix, Dice& identity) {
  const std::uint64_t high = identity.bits();
  const std::uint64_t low = identity.bits();
  return fmt::format("{}-{:08x}-{:04x}-{:04x}-{:04x}-{:012x}", prefix, high >> 32, (high >> 16) & 0xffff,
                     high & 0xffff, low >> 48, low & 0xffffffffffff);
}

std::string uuid_of_slice(const Slot& slot, std::size_t place) {
  Dice identity = slot.dice.of(slot.kind.slices[place].profile).of(place);
  return uuid_from("MIG", identity);
}

void show_settings(const Slot& slot, pb::Gpu& gpu) {
  if (const Fault* capped = slot.fault(pb::POWER_LIMIT)) {
    const double share = lowered_limit_share(*capped);
    if (capped->cause == Cause::module) {
      gpu.set_module_power_limit_w(std::round(gpu.default_module_power_limit_w() * share));
    } else {
      gpu.set_default_power_limit_w(slot.kind.power_w);
      gpu.set_power_limit_w(std::round(slot.kind.power_w * share));
    }
  }
  if (const Fault* low = slot.fault(pb::LOW_CLOCK);
      low != nullptr && low->cause == Cause::application_clocks) {
    gpu.set_default_application_clock_mhz(gpu.max_clock_mhz());
    gpu.set_application_clock_mhz(std::round(gpu.max_clock_mhz() * (1 - low->loss)));
  }
}

pb::Gpu listed_card(const Slot& slot, int index) {
  pb::Gpu gpu = slot.kind.card;
  gpu.set_index(index);
  Dice identity = slot.dice.of("identity");
  gpu.set_uuid(uuid_from("GPU", identity));
  gpu.set_serial(fmt::format("SIM{:010}", identity.bits() % 10'000'000'000));
  gpu.set_pci_bus_id(bus_id_of(slot));
  if (slot.kind.nvlinks > 0) {
    gpu.set_nvlinks_up(slot.nvlinks_up());
    gpu.set_nvlinks_down(slot.kind.nvlinks - slot.nvlinks_up());
  }
  show_settings(slot, gpu);

  // The name that a driver gives a board that it does not know.
  if (slot.fault(pb::UNRATED) != nullptr) gpu.set_model("NVIDIA Graphics Device");
  const Fault* bad_memory = slot.fault(pb::MEMORY_ERROR);
  gpu.set_remap_pending(bad_memory != nullptr && bad_memory->cause == Cause::usual);
  if (slot.fault(pb::GPU_BUSY) != nullptr && !slot.kind.container) {
    gpu.add_process_ids(static_cast<unsigned>(2000 + identity.bits() % 30000));
  }
  if (slot.fault(pb::DRIVER_ERROR) != nullptr) {
    gpu.mutable_obstacle()->set_cause(pb::Skip::DRIVER);
    gpu.mutable_obstacle()->set_reason(explain({802, "cudaGetDeviceCount: cudaErrorSystemNotReady (802)"}));
  }
  return gpu;
}

// Only sysfs knows of it.
pb::Gpu unprobed_card(const Slot& slot, const std::string& host, int index) {
  pb::Gpu gpu;
  gpu.set_index(index);
  gpu.set_pci_bus_id(bus_id_of(slot));
  gpu.set_uuid(fmt::format("unknown-{}-{}", host, gpu.pci_bus_id()));
  gpu.mutable_obstacle()->set_cause(pb::Skip::DRIVER);
  gpu.mutable_obstacle()->set_reason("it is on the bus, but no driver has taken it; see dmesg");
  return gpu;
}

void add_card(const Slot& slot, pb::Node& node) {
  // The cards after a missing one move up, so that the indexes show no gap.
  const int index = node.pci_bus_ids_size();
  node.add_pci_bus_ids(bus_id_of(slot));
  if (const Fault* error = slot.fault(pb::DRIVER_ERROR);
      error != nullptr && error->cause == Cause::failed_probe) {
    *node.add_gpus() = unprobed_card(slot, node.host(), index);
    return;
  }
  const pb::Gpu card = listed_card(slot, index);
  if (slot.kind.slices.empty()) *node.add_gpus() = card;
  for (std::size_t place = 0; place < slot.kind.slices.size(); ++place)
    (*node.add_gpus() = as_slice(card, slot.kind.slices[place])).set_uuid(uuid_of_slice(slot, place));
}

void hide_invisible(pb::Node& node, const std::string& visible_devices) {
  const std::vector<std::string> entries = split(visible_devices, ',');
  const auto hidden = [&](const pb::Gpu& gpu) {
    return std::ranges::none_of(entries, [&](const std::string& entry) {
      return entry == std::to_string(gpu.index()) || (entry.size() > 4 && gpu.uuid().starts_with(entry));
    });
  };
  auto& gpus = *node.mutable_gpus();
  if (!std::ranges::all_of(gpus, hidden)) erase_where(gpus, hidden);
}

}  // namespace

bool Slot::touches(const Fault& fault, const std::string& test) const {
  return fault.gpu.value_or(number) == number &&
         (test.empty() || fault.tests.empty() || std::ranges::count(fault.tests, test) > 0);
}

const Fault* Slot::fault(pb::Code code, const std::string& test) const {
  const auto found = std::ranges::find_if(
      host.faults, [&](const Fault& fault) { return fault.kind == code && touches(fault, test); });
  return found == host.faults.end() ? nullptr : &*found;
}

int Slot::nvlinks_up() const {
  const Fault* slow = fault(pb::SLOW_GPU_LINK);
  return std::max(0, kind.nvlinks - (slow != nullptr ? slow->links_down : 0));
}

Slot numbered_slot(const Fleet& fleet, const std::string& name, int number) {
  const SimulatedHost& host = fleet.hosts.at(name);
  const NodeKind& kind = fleet.kinds[host.kind];
  return {kind, host, number, Dice(fleet.seed).of(name).of(number).of(kind.card.model())};
}

std::string uuid_of(const Slot& slot) {
  Dice identity = slot.dice.of("identity");
  return uuid_from("GPU", identity);
}

Slot slot_of(const Fleet& fleet, const pb::CardAddress& address) {
  const int bus = std::stoi(address.pci_bus_id().substr(std::string_view("0000:").size()), nullptr, 16);
  Slot slot = numbered_slot(fleet, address.host(), (bus - first_bus) / buses_per_slot);
  for (std::size_t place = 0; place < slot.kind.slices.size(); ++place) {
    if (uuid_of_slice(slot, place) == address.uuid()) slot.slice = &slot.kind.slices[place];
  }
  return slot;
}

std::string bus_id_of(const Slot& slot) {
  return fmt::format("0000:{:02x}:00.0", first_bus + buses_per_slot * slot.number);
}

std::optional<pb::Node> simulated_inventory(const Fleet& fleet, const std::string& host,
                                            const std::string& visible_devices) {
  const NodeKind& kind = fleet.kinds[fleet.hosts.at(host).kind];
  pb::Node node;
  node.set_host(host);
  node.set_product(fmt::format("Simulated node of {} GPUs", kind.gpus));
  node.set_driver(kind.driver);
  for (int number = 0; number < kind.gpus; ++number) {
    const Slot slot = numbered_slot(fleet, host, number);
    if (slot.fault(pb::NODE_MISSING) != nullptr) return std::nullopt;
    if (slot.fault(pb::MISSING_GPU) != nullptr) continue;
    if (slot.fault(pb::REGRESSION) != nullptr) node.set_driver("590.44.01");
    add_card(slot, node);
  }
  hide_invisible(node, visible_devices);
  if (std::ranges::all_of(node.gpus(), &pb::Gpu::has_obstacle)) {
    node.set_driver_error(node.gpus().empty() ? explain({100, "cudaGetDeviceCount: cudaErrorNoDevice (100)"})
                                              : node.gpus(0).obstacle().reason());
  }
  return node;
}

}  // namespace fleetpeak::worker
