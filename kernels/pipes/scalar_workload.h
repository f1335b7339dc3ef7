// Operands for chains of `x = step(x, a, b)` whose end is known in closed form, and which forget no error.
#pragma once

#include "kernels/harness/workload.h"
#include "kernels/runtime/number_format.h"

namespace fleetpeak::kernels::scalar {

inline constexpr int threads = 1024;
/// Independent chains in each thread. With 8, Hopper's FP16 reaches only 89%.
inline constexpr int chains = 12;
/// Steps of each chain in a pass. FP32 takes every issue slot, so the loop's own instructions must be rare.
inline constexpr int steps = 128;
/// After a round the chains are folded into the checksum and start again, before BF16 runs out of bits.
inline constexpr int passes_per_round = 64;

/// Steps take their `a` and `b` from a cycle of this many pairs, but the last of a pass has a pair of its
/// own.
inline constexpr int cycle = 8;
inline constexpr int operand_pairs = cycle + 1;
FLEETPEAK_SHARED constexpr int pair_of_step(int step) { return step == steps - 1 ? cycle : step % cycle; }
static_assert(steps % cycle == 0);

struct Constants {
  std::uint64_t b[operand_pairs];
};

/// The register file cannot feed FP32 and FP16 with three fresh operands a clock. So a thread's chains share
/// each `a`, and each `b` is a constant in the code: between 1 and 2 in size, or an integer with no zero
/// byte.
constexpr Constants constants_for(NumberFormat format) {
  Constants constants{};
  for (int pair = 0; pair < operand_pairs; ++pair) {
    for (int shift = 0; shift < 32; shift += format.bits) {
      const std::uint64_t bits = mix(golden * (pair + 1) + shift) | 0x0101010101010101;
      const std::uint64_t mantissa = bits & ((std::uint64_t{1} << format.mantissa_bits) - 1);
      const std::uint64_t b =
          format.is_integer() ? bits >> 32 : encode_float(format, bits >> 63 != 0, 0, mantissa);
      constants.b[pair] |= b << shift;
    }
  }
  return constants;
}

/// A thread's operands: the start of each chain, then each `a`.
inline constexpr int operand_rows = chains + operand_pairs;
/// Which word of the buffer holds one of them. The nth `a` follows the nth start, so that one load gets both.
FLEETPEAK_SHARED constexpr int place_of_operand(int row, int thread) {
  return (row % chains * threads + thread) * 2 + row / chains;
}
static_assert(operand_pairs <= chains);

/// For `a × b + x`, with as many numbers as fill a word of 32 or 64 bits.
Workload fma_workload(NumberFormat format, std::uint64_t seed);
/// For `x × a + b` in 32 bits.
Workload mad_workload(std::uint64_t seed);
/// For `x` plus the dot product of the signed bytes of `a` and `b`.
Workload dp4a_workload(std::uint64_t seed);

}  // namespace fleetpeak::kernels::scalar
