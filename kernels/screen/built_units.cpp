#include "kernels/screen/unit.h"

namespace fleetpeak::kernels::screen {

std::vector<Unit> built_units() {
  const auto files = {
      sm60_units(),  sm75_units(), sm80_units(), sm89_units(), sm90_units(),
#ifdef FLEETPEAK_HAS_SPARSE_WGMMA
      sm90a_units(),
#endif
  };
  std::vector<Unit> units;
  for (const std::vector<Unit>& file : files) units.insert(units.end(), file.begin(), file.end());
  return units;
}

}  // namespace fleetpeak::kernels::screen
