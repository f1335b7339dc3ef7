#pragma once

#include "worker/gpu/card_state.h"

namespace fleetpeak::worker {

/// Inside a child process. Sends an empty part once it is listening, or else what could not be read; and then
/// each Xid that NVML tells of, until the process is ended.
void listen_for_xids(const InspectionSink& send);

}  // namespace fleetpeak::worker
