#include "kernels/screen/units/lists.cuh"

namespace fleetpeak::kernels::screen {

std::vector<Unit> sm60_units() { return units_from_60<AsComputed>(); }

}  // namespace fleetpeak::kernels::screen
