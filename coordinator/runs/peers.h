#pragma once

#include "coordinator/store/store.h"

namespace fleetpeak::coordinator {

/// The cards of other runs that this one is compared with. Each has its latest settings, and of each of the
/// run's tests its latest reading of a like length.
pb::Report load_peers(Store& store, const pb::Run& run, const pb::RunContext& context);

}  // namespace fleetpeak::coordinator
