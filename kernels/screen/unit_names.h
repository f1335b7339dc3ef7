// The units that `screen` covers on each chip. Needs no CUDA, so the simulator and the coordinator read it
// too.
#pragma once

#include <string>
#include <vector>

#include "kernels/runtime/measurement.h"

namespace fleetpeak::kernels {

/// Those of compute capability `cc`, in the order of a round. A tensor unit has the name of its pipe's test.
std::vector<std::string> screen_units(int cc);

/// Whether a tensor unit may run on this kernel of its pipe. One that could stick, and has never run on such
/// a chip, must first have been right in its own test.
bool may_screen_on(const KernelInfo& kernel, const Request& request);

/// The test whose products load the card beside a unit.
inline constexpr std::string_view heater_test = "tensor_bf16";

/// Those of any chip.
const std::vector<std::string>& all_screen_units();

}  // namespace fleetpeak::kernels
