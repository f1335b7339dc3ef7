#include "kernels/screen/units/lists.cuh"

namespace fleetpeak::kernels::screen {

std::vector<Unit> sm89_units() { return UnitsFrom89::units(); }

}  // namespace fleetpeak::kernels::screen
