#include "worker/simulator/simulated_inspection.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/clock.h"
#include "worker/simulator/simulated_network.h"
#include "worker/simulator/simulated_node.h"

namespace fleetpeak::worker {
namespace {

// As on the recorded H100s, from the training of their links.
constexpr unsigned usual_replays = 120;
constexpr int idle_c = 33;
constexpr int working_c = 66;
constexpr int limit_c = 87;
// A brake that costs less comes and goes with the load.
constexpr double steady_brake_loss = 0.1;
constexpr double boot_time = 1.7e9;

pb::Inspection blank_inspection(const Fleet& fleet, const std::string& host) {
  Dice boot = Dice(fleet.seed).of(host);
  for (const Fault& fault : fleet.hosts.at(host).faults)
    boot = boot.of(fault.kind).of(fault.xid).of(fault.gpu.value_or(-1));
  pb::Inspection inspection;
  inspection.set_boot_id(fmt::format("{:016x}", boot.bits()));
  inspection.set_time(unix_seconds());
  inspection.set_uptime_seconds(inspection.time() - boot_time);
  inspection.set_has_log(true);
  return inspection;
}

pb::CardState simulated_state(const Slot& slot) {
  pb::CardState card;
  card.set_pci_bus_id(bus_id_of(slot));
  card.set_uuid(uuid_of(slot));
  card.set_recovery(slot.fault(pb::NEEDS_RESET) != nullptr ? pb::RESET : pb::NO_ACTION);
  const Fault* memory = slot.fault(pb::MEMORY_ERROR);
  card.set_remap_pending(memory != nullptr && memory->cause == Cause::usual);
  const Fault* brake = slot.fault(pb::POWER_BRAKE);
  card.set_power_brake(brake != nullptr && brake->tests.empty() && brake->loss >= steady_brake_loss);
  card.set_busy(slot.fault(pb::GPU_BUSY) != nullptr);
  card.set_thermal_limit(card.busy() && slot.fault(pb::THERMAL_THROTTLE) != nullptr);
  card.set_temp_c(card.thermal_limit() ? limit_c : card.busy() ? working_c : idle_c);
  card.set_margin_c(limit_c - card.temp_c());
  if (slot.kind.nvlinks > 0) card.set_nvlinks_up(slot.nvlinks_up());
  if (slot.kind.nvlinks > 0 || slot.fault(pb::FABRIC_ERROR) != nullptr) {
    card.mutable_fabric()->set_ready(true);
    const Fault* error = slot.fault(pb::FABRIC_ERROR);
    const bool strays = error != nullptr && error->cause == Cause::clique;
    card.mutable_fabric()->set_unhealthy(error != nullptr && !strays);
    if (slot.host.domain > 0) {
      card.mutable_fabric()->set_cluster(fmt::format("{:08x}-0000-0000-0000-000000000000", slot.host.domain));
      card.mutable_fabric()->set_clique(strays ? 2 + static_cast<unsigned>(error->entry) : 1);
    }
  }
  card.mutable_counters()->set_uncorrected_since_reset(0);
  card.mutable_counters()->set_pcie_replays(usual_replays);
  return card;
}

void add_xid(const Slot& slot, const Fault& fault, const std::string& test, pb::Inspection& inspection) {
  pb::LogEvent& event = *inspection.add_events();
  event.set_kind(pb::LogEvent::XID);
  event.set_pci_bus_id(bus_id_of(slot));
  event.set_number(fault.xid);
  event.set_grade(pb::LogEvent::FATAL);
  event.set_recovery(pb::RESET);
  event.set_lines(1);
  // One that a test provokes is new in each run.
  event.set_position(test.empty() ? 1 : static_cast<std::uint64_t>(inspection.time() * 1e3));
  event.set_test(test);
}

template <typename Visit>
void for_each_xid(const Fleet& fleet, const std::string& name, Visit visit) {
  const SimulatedHost& host = fleet.hosts.at(name);
  for (const Fault& fault : host.faults) {
    for (int number = 0; fault.kind == pb::XID_ERROR && number < fleet.kinds[host.kind].gpus; ++number) {
      if (fault.gpu.value_or(number) == number) visit(numbered_slot(fleet, name, number), fault);
    }
  }
}

}  // namespace

pb::Inspection simulated_inspection(const Fleet& fleet, const std::string& host) {
  pb::Inspection inspection = blank_inspection(fleet, host);
  const NodeKind& kind = fleet.kinds[fleet.hosts.at(host).kind];
  for (int number = 0; number < kind.gpus; ++number) {
    const Slot slot = numbered_slot(fleet, host, number);
    const Fault* error = slot.fault(pb::DRIVER_ERROR);
    if (slot.fault(pb::MISSING_GPU) != nullptr || (error != nullptr && error->cause == Cause::failed_probe))
      continue;
    pb::CardState& card = *inspection.add_cards() = simulated_state(slot);
    if (error != nullptr) card.mutable_fabric()->Clear();
    const Fault* link = slot.fault(pb::SLOW_HOST_LINK);
    card.set_pcie_width(std::min(kind.card.max_pcie_width(),
                                 (link != nullptr ? link->pcie_width : std::nullopt).value_or(16)));
  }
  for (int number = 0; number < kind.ports; ++number) {
    const pb::Port seen = simulated_port(fleet, host, number);
    pb::PortState& port = *inspection.add_ports();
    port.set_name(seen.name());
    port.set_up(seen.up());
    if (!seen.up()) port.set_state("down, polling");
    if (seen.up()) port.set_gbit_per_s(seen.gbit_per_s());
  }
  for_each_xid(fleet, host, [&](const Slot& slot, const Fault& fault) {
    if (fault.tests.empty()) add_xid(slot, fault, "", inspection);
  });
  return inspection;
}

pb::Inspection simulated_inspection_after(const Fleet& fleet, const std::string& host, const pb::Plan& plan,
                                          unsigned stage) {
  pb::Inspection inspection = blank_inspection(fleet, host);
  for_each_xid(fleet, host, [&](const Slot& slot, const Fault& fault) {
    const auto test = std::ranges::find_first_of(plan.tests(), fault.tests, {}, &pb::Test::name);
    if (stage == 1 && test != plan.tests().end()) add_xid(slot, fault, test->name(), inspection);
  });
  return inspection;
}

}  // namespace fleetpeak::worker
