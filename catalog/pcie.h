#pragma once

#include <algorithm>

namespace fleetpeak {

/// What a PCIe link carries in one direction, in 10^9 bytes a second, after line coding and before headers.
inline double pcie_gb_per_s(unsigned generation, unsigned width) {
  const double gigabits_per_lane =
      generation <= 2 ? 2.0 * generation : (1U << std::min(generation, 10U)) * 128.0 / 130.0;
  return gigabits_per_lane * width / 8;
}

}  // namespace fleetpeak
