// The closed forms of the references, against arithmetic done step by step.
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <set>
#include <tuple>

#include "kernels/pipes/scalar_workload.h"
#include "kernels/pipes/tensor_workload.h"

namespace fleetpeak::kernels {
namespace {

std::uint64_t operand_at(const Workload& workload, int index, int bits) {
  if (bits == 4) return workload.operands.at(index / 2) >> index % 2 * 4 & 0xf;
  std::uint64_t value = 0;
  std::memcpy(&value, &workload.operands.at(index * bits / 8), bits / 8);
  return value;
}

/// Of a normal number.
double decode(NumberFormat format, std::uint64_t bits) {
  if (format.is_integer()) return static_cast<std::int8_t>(bits << (8 - format.bits)) >> (8 - format.bits);
  const std::uint64_t sign = bits >> (format.bits - 1) & 1;
  const std::uint64_t size = (bits & ~(~std::uint64_t{0} << (format.bits - 1))) >> format.unused_bits();
  const std::uint64_t rebias = 1024 - (1 << (format.exponent_bits - 1));
  return std::bit_cast<double>(sign << 63 | ((size << (52 - format.mantissa_bits)) + (rebias << 52)));
}

/// For 16-bit formats, whose multiply-add is exact in a double before it is rounded to the nearest even.
std::uint64_t packed_fma(NumberFormat format, std::uint64_t x, std::uint64_t a, std::uint64_t b) {
  std::uint64_t packed = 0;
  for (const int shift : {0, 16}) {
    auto bits = std::bit_cast<std::uint64_t>(decode(format, a >> shift) * decode(format, b >> shift) +
                                             decode(format, x >> shift));
    const int dropped = 52 - format.mantissa_bits;
    bits += (std::uint64_t{1} << (dropped - 1)) - 1 + (bits >> dropped & 1);
    const int exponent = static_cast<int>(bits >> 52 & 0x7ff) - 1023;
    packed |= encode_float(format, bits >> 63 != 0, exponent, bits << 12 >> 12 >> dropped) << shift;
  }
  return packed;
}

/// What scalar.cu does.
template <class Step>
std::uint64_t step_through(const Workload& workload, NumberFormat format, int passes, bool flip, Step step) {
  using namespace scalar;
  const int bits = std::max(format.bits, 32);
  const Constants constants = constants_for(format);
  std::uint64_t answer = 0;
  for (int thread = 0; thread < threads; ++thread) {
    std::vector<std::uint64_t> own(operand_rows);
    for (int row = 0; row < operand_rows; ++row)
      own[row] = operand_at(workload, place_of_operand(row, thread), bits);
    std::uint64_t checksum = 0;
    for (int left = passes; left > 0; left -= passes_per_round) {
      std::vector<std::uint64_t> x(own.begin(), own.begin() + chains);
      if (flip && thread == 0 && left == passes) x[0] ^= 1;
      for (int i = 0; i < std::min(left, passes_per_round) * steps; ++i) {
        const int pair = pair_of_step(i % steps);
        for (std::uint64_t& value : x) value = step(value, own[chains + pair], constants.b[pair]);
      }
      checksum = fold(checksum, sum_of_round(x, bits));
    }
    answer += share_of_answer(checksum, thread);
  }
  return answer;
}

template <class Step>
void expect_closed_form(const Workload& workload, NumberFormat format, int passes, Step step) {
  EXPECT_EQ(step_through(workload, format, passes, false, step), workload.answer(passes));
  EXPECT_NE(step_through(workload, format, 2, true, step), workload.answer(2));
  EXPECT_NE(workload.answer(passes + 1), workload.answer(passes));
  EXPECT_NE(workload.answer(passes + scalar::passes_per_round), workload.answer(passes));
}

template <class Float, class Word>
std::uint64_t native_fma(std::uint64_t x, std::uint64_t a, std::uint64_t b) {
  const auto number = [](std::uint64_t bits) { return std::bit_cast<Float>(static_cast<Word>(bits)); };
  return std::bit_cast<Word>(std::fma(number(a), number(b), number(x)));
}

TEST(ScalarWorkload, Fp64AndFp32) {
  expect_closed_form(scalar::fma_workload(formats::f64, 1), formats::f64, 2,
                     native_fma<double, std::uint64_t>);
  expect_closed_form(scalar::fma_workload(formats::f32, 2), formats::f32, 2,
                     native_fma<float, std::uint32_t>);
}

TEST(ScalarWorkload, Fp16AndBf16StayInTheirBinadeForAWholeRound) {
  for (const NumberFormat format : {formats::f16, formats::bf16}) {
    expect_closed_form(scalar::fma_workload(format, 3), format, scalar::passes_per_round + 1,
                       [&](auto x, auto a, auto b) { return packed_fma(format, x, a, b); });
  }
}

TEST(ScalarWorkload, Int32AndDp4a) {
  expect_closed_form(scalar::mad_workload(4), formats::s32, 3,
                     [](auto x, auto a, auto b) { return (x * a + b) & 0xffffffff; });
  expect_closed_form(scalar::dp4a_workload(5), formats::s32, 3, [](auto x, auto a, auto b) {
    for (const int shift : {0, 8, 16, 24})
      x += static_cast<std::int8_t>(a >> shift) * static_cast<std::int8_t>(b >> shift);
    return x & 0xffffffff;
  });
}

void expect_exact_sums(const tensor::Problem& problem, const Workload& workload) {
  const auto at = [&](int row, int k) {
    return decode(problem.operand, operand_at(workload, row * problem.depth() + k, problem.operand.bits));
  };
  for (int row = 0; row < problem.rows; ++row) {
    for (int column = problem.rows; column < problem.rows + problem.columns; ++column) {
      double worst = 0;
      for (int k = 0; k < problem.used_depth(); k += 2) {
        ASSERT_GE(std::min(std::abs(at(row, k)), std::abs(at(column, k + 1))), 1);
        worst += std::abs(at(row, k) * at(column, k) + at(row, k + 1) * at(column, k + 1));
      }
      ASSERT_LE(worst * problem.repeats, std::ldexp(1, problem.exact_bits));
    }
  }
}

TEST(TensorWorkload, HasNoZerosAndSumsThatFitTheAccumulatorForAnySeed) {
  using namespace formats;
  const std::vector<tensor::Problem> problems = {
      {f64, f64, 24, 52, 16, 16, 128, 64}, {tf32, f32, 11, 23, 16, 16, 8, 64},
      {f16, f16, 11, 11, 16, 16, 8, 64},   {bf16, f32, 8, 23, 16, 16, 8, 64},
      {e4m3, f32, 4, 13, 16, 16, 8, 64},   {s8, s32, 7, 30, 16, 16, 8, 64},
      {f16, f16, 5, 10, 16, 16, 32, 64},   {e4m3, f32, 4, 12, 16, 16, 32, 64},
      {s4, s32, 3, 30, 16, 16, 32, 64},    {e2m1, f32, 2, 14, 16, 16, 32, 64},
      {e2m1, f32, 2, 13, 16, 16, 16, 64}};
  for (const tensor::Problem& problem : problems) {
    for (std::uint64_t seed = 0; seed < 20; ++seed) {
      const Workload workload = tensor::exact_workload(problem, seed);
      expect_exact_sums(problem, workload);
      const std::uint64_t first = operand_at(workload, 0, problem.operand.bits);
      EXPECT_EQ(
          std::abs(decode(problem.operand, first) - decode(problem.operand, first ^ problem.lowest_bit())),
          1);
      EXPECT_NE(workload.answer(100), workload.answer(101));
      EXPECT_NE(workload.answer(100), tensor::exact_workload(problem, seed + 1).answer(100));
    }
  }
}

/// One pass's answer from the operands' bytes, for a problem in which each thread has one row. A sparse A
/// first gets its zeros back, by the rules of the PTX manual.
std::uint64_t multiply_out(const tensor::Problem& problem, const Workload& workload, std::uint32_t metadata) {
  const int depth = problem.depth();
  const auto at = [&](int row, int k) {
    return decode(problem.operand, operand_at(workload, row * depth + k, problem.operand.bits));
  };
  const auto place_of = [&](int k) {
    const auto index = [&](int i) { return static_cast<int>(metadata >> i % 16 * 2 & 3); };
    if (!problem.is_sparse) return k;
    if (problem.operand.bits == 32) return 2 * k + ((metadata >> k % 8 * 4 & 0xf) == 0b1110 ? 1 : 0);
    if (problem.operand.bits == 4) return k / 4 * 8 + index(k / 2) * 2 + k % 2;
    return k / 2 * 4 + index(k);
  };
  std::uint64_t answer = 0;
  for (int row = 0; row < problem.rows; ++row) {
    std::vector<double> a(depth * problem.b_parts());
    for (int k = 0; k < problem.used_depth(); ++k) a.at(place_of(k)) = at(row, k);
    std::vector<std::uint64_t> sums;
    for (int column = 0; column < problem.columns; ++column) {
      double dot = 0;
      for (int k = 0; k < std::ssize(a); ++k)
        dot += a[k] * at(problem.rows + k / depth * problem.columns + column, k % depth);
      sums.push_back(encode_whole(problem.accumulator, std::llround(dot) * problem.repeats));
    }
    answer += share_of_answer(fold(0, sum_of_round(sums, problem.accumulator.bits)), row);
  }
  return answer;
}

TEST(TensorWorkload, ASparseAnswerIsThatOfItsOwnMetadataAlone) {
  using namespace formats;
  for (const auto& [operand, sum, bits] : {std::tuple{tf32, f32, 11},
                                           {f16, f32, 11},
                                           {bf16, f32, 8},
                                           {e4m3, f32, 4},
                                           {s8, s32, 7},
                                           {s4, s32, 3},
                                           {e2m1, f32, 2}}) {
    const tensor::Problem dense{operand, sum, bits, 13, 8, 16, 8, 8, tensor::Layout::whole_rows};
    const tensor::Problem problem = tensor::sparse(dense);
    EXPECT_EQ(problem.ops_per_pass(), 2 * dense.ops_per_pass());
    const Workload workload = tensor::exact_workload(problem, 1);
    ASSERT_EQ(workload.operands.size(), (8 + 2 * 16) * tensor::row_bytes);
    EXPECT_EQ(tensor::random_workload(problem, 1).operands.size(), workload.operands.size());

    const std::uint32_t metadata = tensor::sparsity_metadata(operand);
    EXPECT_EQ(multiply_out(problem, workload, metadata), workload.answer(1));
    EXPECT_EQ(metadata >> 16, metadata & 0xffff);
    for (int shift = 0; shift < 32; shift += 4) {
      const std::uint32_t pattern = metadata >> shift & 0xf;
      EXPECT_TRUE(operand.bits == 32 ? pattern == 0b0100 || pattern == 0b1110 : pattern % 4 < pattern / 4);
      const std::uint32_t other = pattern == 0b0100 ? 0b1110 : 0b0100;
      EXPECT_NE(multiply_out(problem, workload, metadata ^ (pattern ^ other) << shift), workload.answer(1));
    }
  }
}

TEST(TensorWorkload, TheUnusedEndOfARowIsInNeitherTheAnswerNorTheWork) {
  tensor::Problem problem{formats::e2m1, formats::f32, 2, 13, 8, 16, 32, 8, tensor::Layout::whole_rows};
  problem.used_bytes = 96;
  EXPECT_EQ(problem.ops_per_pass(), 2 * 8 * 16 * 192 * 32);
  const Workload workload = tensor::exact_workload(problem, 1);
  EXPECT_EQ(multiply_out(problem, workload, 0), workload.answer(1));
  expect_exact_sums(problem, workload);
}

TEST(TensorWorkload, RandomFp4TakesEveryNormalValue) {
  const tensor::Problem problem{formats::e2m1, formats::f32, 2, 14, 16, 16, 32, 64};
  const Workload workload = tensor::random_workload(problem, 1);
  ASSERT_EQ(workload.operands.size(), 32 * tensor::row_bytes);
  std::set<double> values;
  for (int i = 0; i < 32 * problem.depth(); ++i)
    values.insert(decode(problem.operand, operand_at(workload, i, 4)));
  EXPECT_EQ(values, (std::set<double>{-6, -4, -3, -2, -1.5, -1, 1, 1.5, 2, 3, 4, 6}));
}

}  // namespace
}  // namespace fleetpeak::kernels
