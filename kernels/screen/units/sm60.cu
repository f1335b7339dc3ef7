#include "kernels/screen/units/lists.cuh"

namespace fleetpeak::kernels::screen {

std::vector<Unit> sm60_units() { return UnitsFrom60<AsComputed>::units(); }

}  // namespace fleetpeak::kernels::screen
