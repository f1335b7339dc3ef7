// The units that `screen` covers on each chip. Needs no CUDA, so the simulator and the coordinator read it
// too.
#pragma once

#include <string>
#include <vector>

namespace fleetpeak::kernels {

/// Those of compute capability `cc`, in the order of a round. A tensor unit has the name of its pipe's test.
std::vector<std::string> screen_units(int cc);

/// Those of any chip.
const std::vector<std::string>& all_screen_units();

}  // namespace fleetpeak::kernels
