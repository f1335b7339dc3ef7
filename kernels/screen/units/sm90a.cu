#include "kernels/screen/units/lists.cuh"

namespace fleetpeak::kernels::screen {

std::vector<Unit> sm90a_units() { return UnitsOf90Alone::units(); }

}  // namespace fleetpeak::kernels::screen
