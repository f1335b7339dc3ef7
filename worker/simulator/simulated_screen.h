// What `screen` finds on a simulated card.
#pragma once

#include <optional>

#include "kernels/runtime/measurement.h"
#include "worker/simulator/simulated_node.h"

namespace fleetpeak::worker {

/// All but its kernel. Nothing for the replay of a unit that the chip lacks. `clock_mhz` is that at full
/// load.
std::optional<kernels::Measurement> simulated_screen(const Slot& slot, const kernels::Request& request,
                                                     double clock_mhz);

}  // namespace fleetpeak::worker
