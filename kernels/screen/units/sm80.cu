#include "kernels/screen/units/lists.cuh"

namespace fleetpeak::kernels::screen {

std::vector<Unit> sm80_units() { return UnitsFrom80::units(); }

}  // namespace fleetpeak::kernels::screen
