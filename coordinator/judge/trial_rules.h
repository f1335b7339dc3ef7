// The findings from the trials of one node's cards, one clique or the job.
#pragma once

#include <set>

#include "coordinator/judge/lane_rules.h"
#include "coordinator/judge/trial_figures.h"

namespace fleetpeak::coordinator {

/// The nodes that have been in a part that did well.
std::set<const pb::Node*> cleared_nodes(const TrialFamily& family, const TrialScale& scale);

/// Adds to what the pairs have shown, and says nothing that those explain.
void check_family(const std::string& test, const TrialFamily& family, const TrialScale& scale,
                  const Standards& standards, LaneFindings& found);

}  // namespace fleetpeak::coordinator
