#include "kernels/screen/units/lists.cuh"

namespace fleetpeak::kernels::screen {

std::vector<Unit> sm75_units() { return units_from_75<AsComputed>(); }

}  // namespace fleetpeak::kernels::screen
