#include "kernels/screen/units/lists.cuh"

namespace fleetpeak::kernels::screen {

std::vector<Unit> sm90_units() { return UnitsFrom90::units(); }

}  // namespace fleetpeak::kernels::screen
