// What operators do to the record. Each throws InputError, or says what it did.
#pragma once

#include "coordinator/defects/life.h"
#include "coordinator/store/fleet.h"
#include "proto/fleet.pb.h"

namespace fleetpeak::coordinator {

pb::Cleared clear_subject(FleetStore& fleet, const pb::ClearRequest& request, const Occasion& occasion);
pb::Cleared amend_record(FleetStore& fleet, const pb::Amendment& amendment, const Occasion& occasion);

/// Ends one waiver whose time is over. False if there was none.
bool end_a_waiver(FleetStore& fleet, double now);

}  // namespace fleetpeak::coordinator
