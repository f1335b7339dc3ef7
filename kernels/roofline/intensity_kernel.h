// The kernel that loads each tile once, and then does any amount of arithmetic on it.
#pragma once

#include <cstdint>

#include "kernels/roofline/intensity_workload.h"

namespace fleetpeak::kernels::intensity {

inline constexpr int most_sms = 1024;

/// Starts as zeros.
struct Record {
  unsigned right_tiles;
  /// A bit for each SM.
  unsigned wrong_sms[most_sms / 32];
};

struct Arguments {
  const void* tiles;
  const std::uint32_t* factors;
  /// What each tile of a period must give.
  const std::uint64_t* answers;
  int passes;
  int flip_bit_on_sm;
  Record* record;
};

/// A block for each tile.
void (*kernel(Unit unit))(Arguments);

}  // namespace fleetpeak::kernels::intensity
