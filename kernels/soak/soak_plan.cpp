#include "kernels/soak/soak_plan.h"

#include <algorithm>
#include <cmath>

namespace fleetpeak::kernels {
namespace {

constexpr double most_windows = 100;
/// A shorter soak needs all its time to heat the card.
constexpr double least_rotating_seconds = 30;

}  // namespace

std::vector<PlannedWindow> plan_windows(double seconds, std::size_t loads, int screen_turns) {
  const auto count = static_cast<std::size_t>(std::clamp(std::floor(seconds), 1.0, most_windows));
  const bool rotates = seconds >= least_rotating_seconds && loads > 1;
  // The main load heats the card first, keeps it hot in every other window, and has settled again by the end.
  const std::size_t steady = count / 5;
  std::vector<PlannedWindow> windows;
  for (std::size_t i = 0; i < count; ++i) {
    const bool in_middle = rotates && i >= steady && i < count - steady;
    const bool other = in_middle && (i - steady) % 2 == 0;
    // A short soak has them early, since they take power from the SMs, whose heat at its end is judged.
    const bool with_memory = rotates ? in_middle && (i - steady) % 4 == 1 : count >= 10 && (i == 2 || i == 3);
    windows.push_back({seconds * static_cast<double>(i + 1) / static_cast<double>(count),
                       other ? 1 + (i - steady) / 2 % (loads - 1) : 0, with_memory});
  }
  for (int turn = 0; rotates && turn < screen_turns; ++turn)
    ++windows[steady - 1 + (count - 2 * steady) * turn / screen_turns].screen_turns;
  return windows;
}

std::string load_name(const std::string& test, const PlannedWindow& window) {
  return window.with_memory ? test + "+dram" : test;
}

std::size_t closing_windows(std::size_t windows) {
  return std::max(windows / 10, std::min<std::size_t>(3, (windows + 1) / 2));
}

std::vector<std::size_t> closing_places(const std::vector<Window>& windows) {
  std::vector<std::size_t> places;
  for (std::size_t i = windows.size(); i-- > 0 && places.size() < closing_windows(windows.size());) {
    if (windows[i].load == windows.front().load) places.push_back(i);
  }
  return places;
}

}  // namespace fleetpeak::kernels
