#include "kernels/gemm/gemm_problem.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <numeric>
#include <stdexcept>
#include <string>

#include "kernels/harness/workload.h"

namespace fleetpeak::kernels::gemm {
namespace {

constexpr NumberFormat fp4_operand{4, 2, 1};

constexpr auto types = std::to_array<Type>({
    {"gemm_fp64", formats::f64, formats::f64, lt::r_64f, lt::r_64f, lt::compute_64f, 52, 0x803fffffffffffff,
     0x3fc0000000000000},
    {"gemm_fp32", formats::f32, formats::f32, lt::r_32f, lt::r_32f, lt::compute_32f, 23, 0x81ffffff81ffffff,
     0x3e0000003e000000},
    {"gemm_tf32", formats::tf32, formats::f32, lt::r_32f, lt::r_32f, lt::compute_tf32, 23, 0x81ffffff81ffffff,
     0x3e0000003e000000},
    {"gemm_fp16", formats::f16, formats::f16, lt::r_16f, lt::r_16f, lt::compute_32f, 23, 0x8fff8fff8fff8fff,
     0x3000300030003000},
    {"gemm_bf16", formats::bf16, formats::bf16, lt::r_16bf, lt::r_16bf, lt::compute_32f, 23,
     0x81ff81ff81ff81ff, 0x3e003e003e003e00},
    // Hopper keeps only about 14 bits of the sums of FP8, and no more is assumed of FP4.
    {"gemm_fp8", formats::e4m3, formats::bf16, lt::r_e4m3, lt::r_16bf, lt::compute_32f, 13,
     0x9f9f9f9f9f9f9f9f, 0x2020202020202020},
    {"gemm_int8", formats::s8, formats::s32, lt::r_8i, lt::r_32i, lt::compute_32i, 30, 0xffffffffffffffff,
     0x0101010101010101},
    {"gemm_fp4", fp4_operand, formats::bf16, lt::r_e2m1, lt::r_16bf, lt::compute_32f, 13, 0xffffffffffffffff,
     0x2222222222222222},
});

/// About the least that a chip with such a pipe does.
double nominal_ops_per_clock(const Type& type, const Capacity& capacity) {
  constexpr double fp32 = 128;
  if (type.compute == lt::compute_64f) return fp32 / std::max(capacity.fp64_ratio, 1);
  return type.test == "gemm_fp32" || capacity.cc < 70 ? fp32 : 16384.0 / type.operand.bits;
}

std::vector<std::uint8_t> packed(const std::vector<std::uint64_t>& numbers, int bits) {
  std::vector<std::uint8_t> bytes(numbers.size() * bits / 8);
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    for (int bit = 0; bit < bits; bit += 8)
      bytes[(i * bits + bit) / 8] |= static_cast<std::uint8_t>(numbers[i] >> bit << (i * bits % 8));
  }
  return bytes;
}

/// A sum that is not zero, scaled and rounded to the nearest even number of the format.
std::uint64_t encode_sum(NumberFormat format, std::int64_t sum) {
  if (format.is_integer()) return encode_whole(format, sum);
  auto magnitude = static_cast<std::uint64_t>(std::abs(sum));
  if (const int lost = static_cast<int>(std::bit_width(magnitude)) - 1 - format.mantissa_bits; lost > 0) {
    magnitude += (std::uint64_t{1} << (lost - 1)) - 1 + (magnitude >> lost & 1);
    magnitude = magnitude >> lost << lost;
  }
  const int exponent = static_cast<int>(std::bit_width(magnitude)) - 1;
  const std::uint64_t fraction = magnitude << (63 - exponent) << 1;
  return encode_float(format, sum < 0, exponent + scale_exponent, fraction >> (64 - format.mantissa_bits));
}

/// Vectors whose term k is odd, of either sign, and below 2^widths[k] (or 1).
std::vector<std::int64_t> odd_vectors(int count, const std::vector<int>& widths, Random& random) {
  std::vector<std::int64_t> values;
  values.reserve(count * widths.size());
  for (int vector = 0; vector < count; ++vector) {
    for (const int width : widths) {
      const std::uint64_t bits = random.next();
      const auto magnitude = static_cast<std::int64_t>((bits & ((std::uint64_t{1} << width) - 1)) | 1);
      values.push_back(bits >> 63 != 0 ? -magnitude : magnitude);
    }
  }
  return values;
}

}  // namespace

const Type& type_of(std::string_view test) {
  const auto found = std::ranges::find(types, test, &Type::test);
  if (found == types.end()) throw std::logic_error("no such matrix product: " + std::string(test));
  return *found;
}

std::optional<int> side_for(const Type& type, const Capacity& capacity) {
  constexpr int smallest = 1024;
  constexpr double longest_seconds = 0.01;
  const double most_ops =
      longest_seconds * nominal_ops_per_clock(type, capacity) * capacity.sm_clocks_per_second;
  for (int side = 8192; side >= smallest; side /= 2) {
    // Two operands, the result and what it should be, and room for the library.
    const bool fits =
        2 * (matrix_bytes(type.operand, side) + matrix_bytes(type.result, side)) <= capacity.free_bytes / 2;
    if (fits && (2.0 * side * side * side <= most_ops || side == smallest)) return side;
  }
  return std::nullopt;
}

ExactProduct exact_product(const Type& type, int side, std::uint64_t seed) {
  // Signs are random, so a sum of n terms grows as √n. Three more bits put the limit over 13 standard
  // deviations away, in whatever order the terms are added.
  const int product_bits =
      type.exact_bits - static_cast<int>(std::bit_width(static_cast<unsigned>(side))) / 2 - 3;
  const int widest = std::min(product_bits, type.operand.is_integer() ? 7 : type.operand.mantissa_bits + 1);
  // That width is shared differently from term to term, so that both operands use their whole mantissas.
  Random random(seed);
  std::vector<int> a_widths(side);
  std::vector<int> b_widths(side);
  for (int k = 0; k < side; ++k) {
    a_widths[k] = static_cast<int>(random.between(std::min(product_bits - widest, widest), widest));
    b_widths[k] = std::min(product_bits - a_widths[k], widest);
  }
  std::vector<std::int64_t> a = odd_vectors(a_period, a_widths, random);
  const std::vector<std::int64_t> b = odd_vectors(b_period, b_widths, random);
  // One even term makes every sum odd, so none is a zero, whose sign would depend on the rounding.
  for (int row = 0; row < a_period; ++row) a[row * side] = 2;

  std::vector<std::uint64_t> results;
  for (int column = 0; column < b_period; ++column) {
    for (int row = 0; row < side; ++row) {
      const std::int64_t* terms = &a[row % a_period * side];
      results.push_back(
          row >= a_period ? results[results.size() - a_period]
                          : encode_sum(type.result, std::inner_product(terms, terms + side, &b[column * side],
                                                                       std::int64_t{0})));
    }
  }
  const auto operands = [&](const std::vector<std::int64_t>& values) {
    std::vector<std::uint64_t> numbers(values.size());
    std::ranges::transform(values, numbers.begin(),
                           [&](std::int64_t value) { return encode_whole(type.operand, value); });
    return packed(numbers, type.operand.bits);
  };
  return {operands(a), operands(b), packed(results, type.result.bits)};
}

}  // namespace fleetpeak::kernels::gemm
