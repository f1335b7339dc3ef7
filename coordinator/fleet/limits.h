#pragma once

#include "proto/fleet.pb.h"
#include "proto/messages.h"

namespace fleetpeak::coordinator {

/// Each throws InputError for what is beyond the limits in docs/coordinator.md, or makes no sense.
void check_limits(const pb::JudgeRequest& request);
void check_limits(const pb::Delivery& delivery);

}  // namespace fleetpeak::coordinator
