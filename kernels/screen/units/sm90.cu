#include "kernels/screen/units/lists.cuh"

namespace fleetpeak::kernels::screen {

std::vector<Unit> sm90_units() { return units_from_90<AsComputed>(); }

}  // namespace fleetpeak::kernels::screen
