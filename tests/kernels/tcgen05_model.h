// The tcgen05 kernels on a model of their instructions, for 9.0 and later. The model follows the PTX manual,
// so it checks the kernels' descriptors, addresses and barriers, but not our reading of the manual.
#pragma once

#include "kernels/pipes/families.h"

namespace fleetpeak::kernels::tcgen05 {

/// Each runs in one block alone, and traps at anything that the manual forbids.
std::vector<Pipe> modelled_pipes();

/// Its products never report that they are done.
Pipe stuck_pipe();

}  // namespace fleetpeak::kernels::tcgen05
