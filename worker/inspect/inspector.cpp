#include "worker/inspect/inspector.h"

#include <algorithm>
#include <utility>

#include "catalog/planned.h"
#include "worker/inspect/node_reading.h"
#include "worker/simulator/simulated_inspection.h"

namespace fleetpeak::worker {
namespace {

// A driver that the load has hung has been waited for already.
constexpr double longest_second_look_seconds = 10;
constexpr double longest_listener_start_seconds = 5;

std::string lasting_part(pb::CardState card) {
  card.clear_busy();
  card.clear_temp_c();
  card.clear_memory_temp_c();
  card.clear_margin_c();
  card.clear_inforom_corrupt();
  card.mutable_counters()->clear_energy_j();
  card.mutable_counters()->clear_power_cap_us();
  return card.SerializeAsString();
}

}  // namespace

Inspector::Inspector(const pb::Plan& plan, int rank, Clock::time_point deadline, const FirstLook* look,
                     const std::optional<Fleet>& fleet, const CheckOptions& checks, Sink sink)
    : plan_(plan), rank_(rank), deadline_(deadline), look_(look), fleet_(fleet), sink_(std::move(sink)) {
  // The usual folder's programs would speak of this machine, and not of a simulated one.
  if (!plan.shares_node() && (look != nullptr || !checks.folder.empty()))
    run_site_checks({checks.folder, std::min(checks.seconds, seconds_until(deadline))}, checks_);
  if (look != nullptr && !loads_nothing(plan.tests()))
    look->log->listen(std::min(
        deadline, in_seconds(std::min(longest_listener_start_seconds, plan.patience_seconds() / 10))));
}

void Inspector::send(const std::string& host, unsigned stage, pb::Inspection inspection) {
  inspection.set_stage(stage);
  inspection.set_rank(rank_);
  if (plan_.shares_node()) {
    inspection.clear_host();
    inspection.clear_ports();
  }
  sink_(host, std::move(inspection));
}

void Inspector::keep_what_changed(pb::Inspection& inspection) {
  const auto is_known = [&](const std::string& name, const std::string& now) {
    return std::exchange(said_[name], now) == now;
  };
  erase_where(*inspection.mutable_cards(),
              [&](const pb::CardState& card) { return is_known(card.uuid(), lasting_part(card)); });
  erase_where(*inspection.mutable_ports(),
              [&](const pb::PortState& port) { return is_known(port.name(), port.SerializeAsString()); });
}

void Inspector::inspect_first(const std::string& host) {
  hosts_.push_back(host);
  pb::Inspection inspection = look_ != nullptr ? look_->inspection : simulated_inspection(*fleet_, host);
  inspection.MergeFrom(checks_);
  if (look_ != nullptr) {
    pb::Inspection all = inspection;
    keep_what_changed(all);
  }
  send(host, 0, std::move(inspection));
}

void Inspector::note_test(const pb::CardAddress& card, const std::string& test) {
  if (look_ != nullptr) look_->log->note_test(card.pci_bus_id(), test);
}

void Inspector::inspect_again(unsigned stage) {
  for (const std::string& host : hosts_) {
    if (look_ == nullptr) {
      send(host, stage, simulated_inspection_after(*fleet_, host, plan_, stage));
      continue;
    }
    const double seconds = std::min(longest_second_look_seconds, plan_.patience_seconds() / 3);
    pb::Inspection inspection = read_node(pb::Job::INSPECT_AGAIN, std::min(deadline_, in_seconds(seconds)));
    look_->log->take(inspection);
    keep_what_changed(inspection);
    send(host, stage, std::move(inspection));
  }
}

}  // namespace fleetpeak::worker
