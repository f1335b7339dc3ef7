// The closed forms against the steps that the GPU takes, from the bytes that it is given.
#include <gtest/gtest.h>

#include <bit>
#include <cmath>

#include "kernels/catalog/catalog.h"
#include "kernels/gemm/gemm_problem.h"
#include "kernels/integer/integer_workload.h"
#include "kernels/roofline/intensity_workload.h"

namespace fleetpeak::kernels {
namespace {

std::uint64_t bits_at(const std::vector<std::uint8_t>& bytes, std::size_t index, int bits) {
  std::uint64_t value = 0;
  for (int bit = 0; bit < bits; bit += 8) value |= std::uint64_t{bytes.at((index * bits + bit) / 8)} << bit;
  return value >> (index * bits % 8) & ~std::uint64_t{0} >> (64 - bits);
}

double decode(NumberFormat format, std::uint64_t bits) {
  const bool negative = bits >> (format.bits - 1) != 0;
  if (format.is_integer()) return static_cast<double>(bits) - (negative ? std::ldexp(1, format.bits) : 0);
  const int fraction_bits = format.bits - 1 - format.exponent_bits;
  const int exponent = static_cast<int>(bits >> fraction_bits) & ((1 << format.exponent_bits) - 1);
  const double fraction =
      std::ldexp(static_cast<double>(bits % (std::uint64_t{1} << fraction_bits)), -fraction_bits);
  return exponent == 0 ? 0
                       : std::ldexp(negative ? -1 - fraction : 1 + fraction,
                                    exponent + 1 - (1 << (format.exponent_bits - 1)));
}

double number_at(const std::vector<std::uint8_t>& bytes, std::size_t index, NumberFormat format) {
  return decode(format, bits_at(bytes, index, format.bits));
}

class GemmReference : public testing::TestWithParam<std::string> {};

TEST_P(GemmReference, IsTheRoundedProductOfItsOperandsAndNoPartialSumIsInexact) {
  const gemm::Type& type = gemm::type_of(GetParam());
  for (const int side : {1024, 8192}) {
    const gemm::ExactProduct exact = gemm::exact_product(type, side, side);
    for (int column = 0; column < gemm::b_period; column += 2) {
      const int row = column * 997 % side;
      double sum = 0;
      double squares = 0;
      for (int k = 0; k < side; ++k) {
        const double term = number_at(exact.a, row % gemm::a_period * side + k, type.operand) *
                            number_at(exact.b, column * side + k, type.operand);
        ASSERT_NE(term, 0);
        sum += term;
        squares += term * term;
      }
      EXPECT_LT(12 * std::sqrt(squares), std::ldexp(1, type.exact_bits));
      if (!type.result.is_integer()) {
        const int last_place = std::ilogb(sum) - type.result.mantissa_bits;
        sum = std::ldexp(std::nearbyint(std::ldexp(sum, -last_place)), last_place + gemm::scale_exponent);
      }
      EXPECT_EQ(number_at(exact.result, column * side + row, type.result), sum);
    }
  }
}

TEST_P(GemmReference, RandomOperandsAreNeitherZeroNorLarge) {
  const gemm::Type& type = gemm::type_of(GetParam());
  Random random(1);
  Workload words;
  for (int i = 0; i < 500; ++i) words.append((random.next() & type.random_bits) | type.set_bits, 64);
  const int count = 500 * 64 / type.operand.bits;
  int negative = 0;
  for (int i = 0; i < count; ++i) {
    const double number = number_at(words.operands, i, type.operand);
    ASSERT_GE(std::abs(number), 0.125);
    ASSERT_LE(std::abs(number), type.operand.is_integer() ? 127 : 6);
    negative += number < 0 ? 1 : 0;
  }
  EXPECT_NEAR(negative, count / 2.0, count / 10.0);
}

INSTANTIATE_TEST_SUITE_P(, GemmReference,
                         testing::Values("gemm_fp64", "gemm_fp32", "gemm_tf32", "gemm_fp16", "gemm_bf16",
                                         "gemm_fp8", "gemm_int8", "gemm_fp4"),
                         [](const auto& test) { return test.param; });

TEST(GemmSize, FollowsTheCardsSpeedAndMemory) {
  const auto side = [](const char* test, gemm::Capacity capacity) {
    return gemm::side_for(gemm::type_of(test), capacity);
  };
  constexpr std::size_t mib = 1 << 20;
  EXPECT_EQ(side("gemm_bf16", {90, 132 * 1.98e9, 2, 80000 * mib}), 8192);
  EXPECT_EQ(side("gemm_fp32", {90, 132 * 1.98e9, 2, 80000 * mib}), 4096);
  EXPECT_EQ(side("gemm_fp64", {75, 40 * 1.59e9, 32, 15000 * mib}), 1024);
  EXPECT_EQ(side("gemm_bf16", {90, 132 * 1.98e9, 2, 300 * mib}), 4096);
  EXPECT_EQ(side("gemm_bf16", {90, 132 * 1.98e9, 2, 10 * mib}), std::nullopt);
}

template <class Pass>
void expect_answers(const Workload& workload, int bits, Pass pass) {
  for (const int passes : {1, 2, 5}) {
    std::uint64_t answer = 0;
    for (int thread = 0; thread < integer::threads; ++thread) {
      std::vector<std::uint64_t> own(workload.operands.size() * 8 / bits / integer::threads);
      for (std::size_t row = 0; row < own.size(); ++row)
        own[row] = bits_at(workload.operands, row * integer::threads + thread, bits);
      for (int i = 0; i < passes * integer::steps; ++i) pass(own.data(), i % integer::steps);
      own.resize(integer::chains);
      answer += share_of_answer(sum_of_round(own, bits), thread);
    }
    EXPECT_EQ(workload.answer(passes), answer) << passes << " passes";
  }
}

TEST(IntegerReference, MatchesTheStepsTakenOneByOne) {
  using integer::chains;
  for (const int bits : {32, 64}) {
    expect_answers(integer::multiply_workload(bits, 1), bits, [](std::uint64_t* x, int) {
      for (int i = 0; i < chains; ++i) x[i] = x[i] * x[chains] + x[chains + 1];
    });
    expect_answers(integer::add_workload(bits, 2), bits, [](std::uint64_t* x, int) {
      for (int i = 0; i < chains; ++i) x[i] += x[i ^ 1];
    });
  }
  expect_answers(integer::dot_workload(3), 32, [](std::uint64_t* x, int step) {
    const std::uint64_t a = x[2 * chains] ^ integer::mask_of_step(step);
    for (int i = 0; i < 4 * chains; ++i)
      x[i / 4] +=
          static_cast<std::int8_t>(a >> i % 4 * 8) * static_cast<std::int8_t>(x[chains + i / 4] >> i % 4 * 8);
    if (step == integer::steps - 1) x[2 * chains] = ~x[2 * chains];
  });
}

TEST(IntegerReference, TheRemarkFollowsTheMeasurement) {
  EXPECT_EQ(integer::int64_remark(1.02, 1.0), "native");
  EXPECT_EQ(integer::int64_remark(4.76, 2.0), "emulated, 4.8 times slower (add: emulated, 2.0 times slower)");
  EXPECT_EQ(integer::int64_remark(4.0, 1.1), "emulated, 4.0 times slower (add: native)");
}

TEST(CurveReference, Fp32SumsAreThoseOfFusedStepsUpToTheLastPass) {
  using namespace intensity;
  const Operands operands = make_operands(Unit::fma, 4);
  std::uint64_t answer = 0;
  for (int thread = 0; thread < threads; ++thread) {
    std::uint32_t checksum = 0;
    for (int own = 0; own < fma_sums; ++own) {
      float sum = first_sum;
      for (int i = own; i < most_passes * 4 * chunks; i += fma_sums) {
        const int word = ((chunks + i / 4 % chunks) * threads + thread) * 4 + i % 4;
        sum = std::fma(std::bit_cast<float>(static_cast<std::uint32_t>(bits_at(operands.tiles, word, 32))),
                       fma_factor, sum);
      }
      checksum = add_word(checksum, std::bit_cast<std::uint32_t>(sum));
    }
    answer += share_of_answer(checksum, thread);
  }
  EXPECT_EQ(answers(operands, most_passes).at(1), answer);
  EXPECT_NE(answers(operands, most_passes - 1).at(1), answer);
}

TEST(AppliedCatalog, OffersATypeOnlyFromTheChipThatHasItAndIsProvenOnlyOnHopper) {
  EXPECT_FALSE(find_kernel("gemm_fp4", 90));
  EXPECT_FALSE(find_kernel("gemm_fp8", 86));
  EXPECT_FALSE(find_kernel("gemm_bf16", 75));
  EXPECT_FALSE(find_kernel("gemm_fp4", 120).value().proven);
  EXPECT_FALSE(find_kernel("int64", 60).value().proven);
  EXPECT_TRUE(find_kernel("int64", 90).value().proven);
}

}  // namespace
}  // namespace fleetpeak::kernels
