// Gathers the cards' defects that a change of driver or VBIOS explains under one defect, also when the nodes
// report one by one.
#pragma once

#include <set>

#include "coordinator/defects/life.h"
#include "coordinator/store/fleet.h"

namespace fleetpeak::coordinator {

/// After a run that has sighted or closed defects which came with these changes.
void settle_changes(FleetStore& fleet, const pb::Report& report, const std::set<std::string>& changes,
                    const Occasion& occasion);

/// Brings a change's defect into line with its parts, and closes it with the last.
void recount_change(FleetStore& fleet, pb::Defect& change, const Occasion& occasion);

/// Takes the figures that the change's cards now reach as the baseline, and closes it with its parts.
void accept_change(FleetStore& fleet, pb::Defect& change, const Occasion& occasion);

}  // namespace fleetpeak::coordinator
