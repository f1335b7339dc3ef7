// Operands for a tensor pipe. Each pass computes `repeats` × A × Bᵀ from zero and folds it into the checksum.
#pragma once

#include "kernels/harness/workload.h"
#include "kernels/runtime/number_format.h"

namespace fleetpeak::kernels::tensor {

/// The operands are the rows of A, then those of B, each of this many bytes.
inline constexpr int row_bytes = 128;

/// Which thread holds which sums of a tile.
enum class Layout {
  /// Each warp has 16 rows, as mma.sync and wgmma lay them out.
  fragments,
  /// Each thread has one row.
  whole_rows,
  /// Volta's FP32 sums: threads that are two apart share their two rows.
  quad_pairs,
};

struct Problem {
  NumberFormat operand;
  NumberFormat accumulator;
  /// The width of the widest whole numbers among the operands.
  int operand_bits;
  /// Whole sums up to 2^exact_bits come out exact, however the pipe rounds.
  int exact_bits;
  int rows;
  int columns;
  int repeats;
  int threads;
  Layout layout = Layout::fragments;

  constexpr int depth() const { return row_bytes * 8 / operand.bits; }
  /// The threads that hold one tile. Further threads repeat it.
  constexpr int tile_threads() const { return layout == Layout::fragments ? 2 * rows : rows; }
  /// Of the whole block.
  constexpr double ops_per_pass() const {
    return 2.0 * rows * columns * depth() * repeats * threads / tile_threads();
  }
  /// The lowest bit that counts in the first element of A: the last of the mantissa, but for FP64.
  constexpr std::uint64_t lowest_bit() const {
    return std::uint64_t{1} << (operand.is_integer() ? 0
                                                     : operand.bits - operand.exponent_bits - operand_bits);
  }
};

/// Whole numbers whose sums are exact, so that the host knows the answer.
Workload exact_workload(const Problem& problem, std::uint64_t seed);
/// Random in every mantissa bit. The answer depends on how the chip rounds, so the host does not know it.
Workload random_workload(const Problem& problem, std::uint64_t seed);

}  // namespace fleetpeak::kernels::tensor
