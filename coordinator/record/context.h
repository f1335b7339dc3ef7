#pragma once

#include "coordinator/store/fleet.h"

namespace fleetpeak::coordinator {

/// What the fleet view adds to a run's own measurements: peers that have reported since `not_before`, the
/// cards that its nodes should have, and the accepted changes.
pb::RunContext context_for(FleetStore& fleet, const pb::Report& measured, double not_before);

}  // namespace fleetpeak::coordinator
