// When a soak has which of its loads. Needs no CUDA, so the simulated card follows the same plan.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "kernels/runtime/measurement.h"

namespace fleetpeak::kernels {

struct PlannedWindow {
  double end_seconds = 0;
  /// An index into the loads.
  std::size_t load = 0;
  /// The memory is loaded at the same time.
  bool with_memory = false;
  /// The screen has so many turns after it. The soak's own time stands still meanwhile.
  int screen_turns = 0;
};

/// About one a second, and at most 100. The first and the last have the main load alone. A soak that is
/// too short to rotate its loads gives the screen none of its `screen_turns`.
std::vector<PlannedWindow> plan_windows(double seconds, std::size_t loads, int screen_turns = 0);

/// The name of a window's load.
std::string load_name(const std::string& test, const PlannedWindow& window);

/// How many of the last windows give the soak's figures. In a finished soak they all have the main load.
std::size_t closing_windows(std::size_t windows);

/// Their places. A soak that is still rotating gives its latest windows of the main load.
std::vector<std::size_t> closing_places(const std::vector<Window>& windows);

}  // namespace fleetpeak::kernels
