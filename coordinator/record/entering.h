// How a judged run changes the fleet view and the defects.
#pragma once

#include "coordinator/judge/standards.h"
#include "coordinator/store/store.h"
#include "coordinator/view/entries.h"

namespace fleetpeak::coordinator {

/// Also notes in `context` which defects of the run's nodes are left. The report stays as it was.
void enter_run(Store& store, pb::Report& report, const Arrival& arrival, const Standards& standards,
               pb::RunContext& context);

}  // namespace fleetpeak::coordinator
