#include "kernels/screen/units/lists.cuh"

namespace fleetpeak::kernels::screen {

std::vector<Unit> sm80_units() { return units_from_80<AsComputed>(); }

}  // namespace fleetpeak::kernels::screen
