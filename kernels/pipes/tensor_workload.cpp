#include "kernels/pipes/tensor_workload.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace fleetpeak::kernels::tensor {
namespace {

std::int64_t with_random_sign(std::int64_t magnitude, Random& random) {
  return random.coin() ? -magnitude : magnitude;
}

std::int64_t full_width_operand(const Problem& problem, Random& random) {
  const std::int64_t top_bit = std::int64_t{1} << (problem.operand_bits - 1);
  return with_random_sign(random.between(top_bit, 2 * top_bit - 1), random);
}

/// The rows of A, then those of B. Of every four terms of a sum, two have operands of full width and cancel
/// each other, in different multipliers. The other two are as wide as the accumulator allows, and share that
/// width between A and B differently from term to term.
std::vector<std::int64_t> whole_operands(const Problem& problem, Random& random) {
  const int depth = problem.depth();
  const auto free_terms = static_cast<unsigned>(problem.used_depth() / 2 * problem.repeats);
  const int product_bits = problem.exact_bits - static_cast<int>(std::bit_width(free_terms - 1));
  const int widest = std::min(
      product_bits, problem.operand.is_integer() ? problem.operand_bits : problem.operand.mantissa_bits + 1);
  std::vector<int> bits_in_a(depth);
  for (int& bits : bits_in_a)
    bits = static_cast<int>(random.between(std::min(product_bits - widest, widest), widest));

  std::vector<std::int64_t> values;
  values.reserve((problem.rows + problem.columns) * depth);
  for (int row = 0; row < problem.rows + problem.columns; ++row) {
    const bool in_a = row < problem.rows;
    for (int k = 0; k < depth; k += 4) {
      const std::int64_t wide = full_width_operand(problem, random);
      values.push_back(wide);
      values.push_back(in_a ? -wide : wide);
      for (const int term : {k + 2, k + 3}) {
        const int bits = in_a ? bits_in_a[term] : std::min(product_bits - bits_in_a[term], widest);
        const std::int64_t largest = std::max<std::int64_t>((std::int64_t{1} << bits) - 1, 1);
        values.push_back(with_random_sign(random.between(1, largest), random));
      }
    }
  }
  return values;
}

/// Which operand of a row of B the `k`th stored operand of a sparse A multiplies.
int partner_in_b(NumberFormat format, int k) {
  const int place_bits = std::clamp(format.bits, 8, 16);
  const int place = k * format.bits / place_bits;
  const int chosen = static_cast<int>(sparsity_metadata(format) >> place % 16 * 2 & 3);
  return ((place / 2 * 4 + chosen) * place_bits + k * format.bits % place_bits) / format.bits;
}

/// Spreads B out to the places that a sparse A keeps. The others get operands that spoil any sum they enter.
std::vector<std::int64_t> with_skipped_operands(const Problem& problem,
                                                const std::vector<std::int64_t>& values, Random& random) {
  const int depth = problem.depth();
  std::vector<std::int64_t> spread(values.begin(), values.begin() + problem.rows * depth);
  for (int i = 0; i < 2 * problem.columns * depth; ++i) spread.push_back(full_width_operand(problem, random));
  for (int row = problem.rows; row < problem.rows + problem.columns; ++row) {
    for (int k = 0; k < depth; ++k) {
      const int partner = partner_in_b(problem.operand, k);
      spread[(row + partner / depth * problem.columns) * depth + partner % depth] = values[row * depth + k];
    }
  }
  return spread;
}

/// The row and column of one of a thread's sums.
std::pair<int, int> place_of(Layout layout, int thread, int element) {
  if (layout == Layout::whole_rows) return {thread, element};
  if (layout == Layout::quad_pairs) return {(thread & ~2) | (element & 2), (element & ~2) | (thread & 2)};
  const int lane = thread % 32;
  return {thread / 32 * 16 + lane / 4 + element / 2 % 2 * 8, element / 4 * 8 + lane % 4 * 2 + element % 2};
}

/// Two operands of 4 bits share a byte, the first in its lower half.
Workload packed(const std::vector<std::uint64_t>& operands, int bits) {
  Workload workload;
  for (std::size_t i = 0; i < operands.size(); i += bits == 4 ? 2 : 1)
    workload.append(bits == 4 ? operands[i] | operands[i + 1] << 4 : operands[i], bits);
  return workload;
}

/// What one pass adds to the checksum of this thread of a tile.
std::uint32_t pass_sum(const Problem& problem, const std::vector<std::int64_t>& values, int thread) {
  const int depth = problem.depth();
  const int elements = problem.rows * problem.columns / problem.tile_threads();
  std::vector<std::uint64_t> results(elements);
  for (int element = 0; element < elements; ++element) {
    const auto [row, column] = place_of(problem.layout, thread, element);
    const std::int64_t* a = &values[row * depth];
    const std::int64_t dot = std::inner_product(a, a + problem.used_depth(),
                                                &values[(problem.rows + column) * depth], std::int64_t{0});
    results[element] = encode_whole(problem.accumulator, dot * problem.repeats);
  }
  return sum_of_round(results, problem.accumulator.bits);
}

}  // namespace

Workload exact_workload(const Problem& problem, std::uint64_t seed) {
  Random random(seed);
  const std::vector<std::int64_t> values = whole_operands(problem, random);
  const std::vector<std::int64_t> stored =
      problem.is_sparse ? with_skipped_operands(problem, values, random) : values;
  std::vector<std::uint64_t> operands(stored.size());
  std::ranges::transform(stored, operands.begin(),
                         [&](std::int64_t value) { return encode_whole(problem.operand, value); });
  Workload workload = packed(operands, problem.operand.bits);

  std::vector<std::uint32_t> sums(problem.tile_threads());
  for (int thread = 0; thread < problem.tile_threads(); ++thread)
    sums[thread] = pass_sum(problem, values, thread);
  workload.answer = [sums = std::move(sums), threads = problem.threads](int passes) {
    std::uint64_t answer = 0;
    for (int thread = 0; thread < threads; ++thread) {
      answer += share_of_answer(fold_rounds(sums[thread % sums.size()], passes), thread);
    }
    return answer;
  };
  return workload;
}

Workload random_workload(const Problem& problem, std::uint64_t seed) {
  Random random(seed);
  const NumberFormat format = problem.operand;
  std::vector<std::uint64_t> operands((problem.rows + problem.columns * problem.b_parts()) * problem.depth());
  for (std::uint64_t& operand : operands) {
    if (format.is_integer()) {
      operand = random.between(1, (std::int64_t{1} << format.bits) - 1);
      continue;
    }
    // Sizes from 1/4 to 4 keep even FP16 sums finite. FP4's normal numbers go from 1 to 6.
    const int exponent = static_cast<int>(format.bits == 4 ? random.between(0, 2) : random.between(-2, 1));
    const std::uint64_t mantissa = random.next() >> (64 - format.mantissa_bits);
    operand = encode_float(format, random.coin(), exponent, mantissa);
  }
  return packed(operands, format.bits);
}

}  // namespace fleetpeak::kernels::tensor
