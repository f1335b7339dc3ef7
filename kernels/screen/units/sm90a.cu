#include "kernels/screen/units/lists.cuh"

namespace fleetpeak::kernels::screen {

std::vector<Unit> sm90a_units() { return units_of_90_alone<AsComputed>(); }

}  // namespace fleetpeak::kernels::screen
