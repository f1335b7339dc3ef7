// When a screen has which load, and which seed each launch gets. Needs no CUDA.
#pragma once

#include <cstdint>
#include <string_view>

namespace fleetpeak::kernels {

/// A screen is a number of equal cycles. Each begins at light load, and ends at full load so that it leaves
/// the card hot.
struct ScreenPlan {
  int cycles = 1;
  /// Each is a second or more. But there is no light phase in a screen that is too short for two.
  double light_seconds = 0;
  double full_seconds = 0;
};
ScreenPlan plan_screen(double seconds);

/// Of a unit's `launch`th launch. It does not depend on the other units, nor on the load.
std::uint64_t launch_seed(std::uint64_t screen_seed, std::string_view unit, std::uint64_t launch);

}  // namespace fleetpeak::kernels
