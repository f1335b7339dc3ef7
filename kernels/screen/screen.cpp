#include "kernels/harness/rig.h"

namespace fleetpeak::kernels {

std::optional<Measurement> measure_screen(const Rig& /*rig*/, const Request& /*request*/) { return {}; }

}  // namespace fleetpeak::kernels
