#include "coordinator/record/host_record.h"

#include <algorithm>

#include "coordinator/view/verdicts.h"

namespace fleetpeak::coordinator {

HostRecord::HostRecord(FleetStore& store, bool is_simulated, const std::string& host)
    : fleet(store), simulated(is_simulated) {
  if (std::optional<FleetNode> stored = fleet.node(simulated, host)) {
    known = was_known_ = true;
    entry = *std::move(stored);
  }
  entry.node.set_host(host);
  for (pb::Defect& defect : fleet.defects_of_host(simulated, host, true)) {
    stored_[defect.id()] = defect.SerializeAsString();
    defects.push_back(std::move(defect));
  }
}

pb::Defect& HostRecord::add(pb::Defect defect) {
  defect.set_simulated(simulated);
  if (defect.subject() != pb::Defect::GROUP) defect.set_host(node().host());
  fleet.save_defect(defect);
  return defects.emplace_back(std::move(defect));
}

void HostRecord::save_defects() {
  for (pb::Defect& defect : defects) {
    std::string bytes = defect.SerializeAsString();
    if (std::exchange(stored_[defect.id()], bytes) != bytes) fleet.save_defect(defect);
  }
}

void HostRecord::save() && {
  save_defects();
  if (!known) return;
  fleet.save_node(simulated, entry);
  show_defects(node(), {defects.begin(), defects.end()});
  const bool cuda_down = std::ranges::any_of(defects, [](const pb::Defect& defect) {
    return defect.code() == pb::DRIVER_ERROR && defect.state() == pb::Defect::OPEN;
  });
  // A node that was forgotten may have stayed drained.
  const bool returns = !was_known_ && !defects.empty();
  fleet.set_verdict(simulated, node().host(), node().verdict(), cuda_down,
                    node().verdict() == pb::FAIL || cuda_down || returns);
}

}  // namespace fleetpeak::coordinator
