#include "kernels/screen/screen_plan.h"

#include <algorithm>
#include <cmath>

#include "kernels/runtime/checksum.h"

namespace fleetpeak::kernels {

ScreenPlan plan_screen(double seconds) {
  // A longer light phase would let the card cool.
  constexpr double longest_cycle_seconds = 10;
  const double cycles = std::max(1.0, std::ceil(seconds / longest_cycle_seconds));
  const double cycle = seconds / cycles;
  const double light = cycle < 2 ? 0 : std::max(1.0, cycle / 4);
  return {static_cast<int>(cycles), light, cycle - light};
}

std::uint64_t launch_seed(std::uint64_t screen_seed, std::string_view unit, std::uint64_t launch) {
  std::uint64_t seed = mix(screen_seed);
  for (const char letter : unit) seed = mix(seed + golden + static_cast<unsigned char>(letter));
  return mix(seed + golden * launch);
}

}  // namespace fleetpeak::kernels
