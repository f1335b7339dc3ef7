#pragma once

#include "common/clock.h"
#include "proto/child.pb.h"
#include "proto/messages.h"

namespace fleetpeak::worker {

/// The cards, the ports and, unless it is INSPECT_AGAIN, the host, as far as a child has read them by the
/// deadline.
pb::Inspection read_node(pb::Job::Kind kind, Clock::time_point deadline);

}  // namespace fleetpeak::worker
