#include "kernels/screen/units/lists.cuh"

namespace fleetpeak::kernels::screen {

std::vector<Unit> sm89_units() { return units_from_89<AsComputed>(); }

}  // namespace fleetpeak::kernels::screen
