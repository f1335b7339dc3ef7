// Operands for a tensor pipe. Each pass computes `repeats` × A × Bᵀ from zero and folds it into the checksum.
#pragma once

#include "kernels/harness/workload.h"
#include "kernels/runtime/number_format.h"

namespace fleetpeak::kernels::tensor {

/// The operands are the rows of A, then those of B, each of this many bytes. In a sparse problem A is stored
/// without its zeros, and the rows of B are twice as long: the first halves of them all come after A, and
/// then the second halves. So bytes 32i to 32i + 31 of a row of A go with bytes 64i to 64i + 63 of a row of
/// B.
inline constexpr int row_bytes = 128;

/// Every word of a sparse problem's metadata. Each four bits name the two of four places that A keeps, in
/// rising order. A place is one operand, but a pair of 4-bit ones, and half of a TF32 one. The four patterns
/// take each place that an operand can have. They repeat every 16 bits, which every instruction gives to one
/// row, so it does not matter which thread or lane holds the metadata of which row.
constexpr std::uint32_t sparsity_metadata(NumberFormat operand) {
  return operand.bits == 32 ? 0x4ee44ee4 : 0xc9e4c9e4;
}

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
  bool is_sparse = false;
  /// Of each row. An instruction that takes 48 bytes leaves the last 32 out.
  int used_bytes = row_bytes;

  /// The operands in a row of A, without the zeros of a sparse one.
  constexpr int depth() const { return row_bytes * 8 / operand.bits; }
  constexpr int used_depth() const { return used_bytes * 8 / operand.bits; }
  /// How many times `row_bytes` a row of B has.
  constexpr int b_parts() const { return is_sparse ? 2 : 1; }
  /// The threads that hold one tile. Further threads repeat it.
  constexpr int tile_threads() const { return layout == Layout::fragments ? 2 * rows : rows; }
  /// Of the whole block. The zeros of a sparse A count, as they do in data sheets.
  constexpr double ops_per_pass() const {
    return 2.0 * rows * columns * used_depth() * b_parts() * repeats * threads / tile_threads();
  }
  /// The lowest bit that counts in the first element of A: the last of the mantissa, but for FP64.
  constexpr std::uint64_t lowest_bit() const {
    return std::uint64_t{1} << (operand.is_integer() ? 0
                                                     : operand.bits - operand.exponent_bits - operand_bits);
  }
};

/// The same problem with half of A zero, and so twice as deep.
constexpr Problem sparse(Problem problem) {
  problem.is_sparse = true;
  return problem;
}

/// Whole numbers whose sums are exact, so that the host knows the answer.
Workload exact_workload(const Problem& problem, std::uint64_t seed);
/// Random in every mantissa bit. The answer depends on how the chip rounds, so the host does not know it.
Workload random_workload(const Problem& problem, std::uint64_t seed);

}  // namespace fleetpeak::kernels::tensor
