#include "kernels/screen/units/lists.cuh"

namespace fleetpeak::kernels::screen {

std::vector<Unit> sm75_units() { return UnitsFrom75::units(); }

}  // namespace fleetpeak::kernels::screen
