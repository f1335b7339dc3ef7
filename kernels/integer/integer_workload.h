// Operands for the integer kernels, with answers in closed form. Every step is a bijection, so an error
// stays.
#pragma once

#include <string>

#include "kernels/harness/workload.h"

namespace fleetpeak::kernels::integer {

/// Half of what a block may have, which leaves each thread 128 registers.
inline constexpr int threads = 512;
/// Independent chains in each thread, and their steps in a pass.
inline constexpr int chains = 12;
inline constexpr int steps = 32;

/// For `x = x × a + b`. Rows of a word for each thread: each chain's start, then `a`, then `b`.
Workload multiply_workload(int bits, std::uint64_t seed);

/// For neighbouring chains that are added to each other in turn. Each sum is needed twice, so the compiler
/// cannot merge two additions into one of three operands. Rows of each chain's start.
Workload add_workload(int bits, std::uint64_t seed);

/// A step's packed operand is `a ^ mask_of_step(step)`, and `a` is inverted after each pass.
FLEETPEAK_SHARED constexpr std::uint32_t mask_of_step(int step) {
  return static_cast<std::uint32_t>(mix(golden * (step + 1)));
}

/// For `x` plus the dot product of that operand's signed bytes with those of the chain's `b`. Rows of each
/// chain's start, then each chain's `b`, then `a`.
Workload dot_workload(std::uint64_t seed);

/// "native", or "emulated, 4.8 times slower" and what addition costs, from how many times slower than in 32
/// bits the two operations were.
std::string int64_remark(double multiply_slowdown, double add_slowdown);

}  // namespace fleetpeak::kernels::integer
