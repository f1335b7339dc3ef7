// The findings from the exchanges in pairs of a test on NCCL.
#pragma once

#include <map>
#include <vector>

#include "coordinator/judge/lanes.h"

namespace fleetpeak::coordinator {

struct LaneFindings {
  std::map<const pb::Node*, std::vector<pb::Finding>> of_nodes;
  std::vector<pb::Finding> of_run;

  /// The worst that is held against it, or against a group that it is in.
  pb::Verdict against(const pb::Node& node) const;
};

/// What most of a node's lanes share is one finding.
LaneFindings check_lanes(const pb::Report& report, const std::string& test, const Standards& standards);

/// Writes the lanes' judged figures.
void show_lanes(pb::Report& report, const std::string& test, const Standards& standards);

/// "Its settings: NCCL_…", of those that choose NCCL's path. Empty where it has none.
std::string settings_remark(const pb::Node& node);

}  // namespace fleetpeak::coordinator
