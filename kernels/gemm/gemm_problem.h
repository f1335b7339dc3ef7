// The matrix products that cuBLASLt is given: their types, their size, and operands with a known result.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "kernels/gemm/cublaslt_abi.h"
#include "kernels/runtime/number_format.h"

namespace fleetpeak::kernels::gemm {

struct Type {
  std::string_view test;
  NumberFormat operand;
  NumberFormat result;
  lt::DataType operand_code;
  lt::DataType result_code;
  lt::ComputeType compute;
  /// Whole sums below 2^exact_bits come out exact, however the pipe rounds.
  int exact_bits;
  /// A word of random operands is `(bits & random_bits) | set_bits`: of either sign, never zero, random in
  /// the mantissa and over four binades. INT8 is odd instead, and FP4 at least 1.
  std::uint64_t random_bits;
  std::uint64_t set_bits;
};

/// Throws std::logic_error for a test that is no matrix product.
const Type& type_of(std::string_view test);

/// Sums of floats are scaled by 2 to this power, which keeps FP16 results finite.
inline constexpr int scale_exponent = -8;

constexpr std::size_t matrix_bytes(NumberFormat format, int side) {
  return static_cast<std::size_t>(side) * side * format.bits / 8;
}

/// What the size depends on. None of it is measured, so like cards get like problems.
struct Capacity {
  int cc;
  double sm_clocks_per_second;
  /// How many times faster FP32 is than FP64.
  int fp64_ratio;
  std::size_t free_bytes;
};

/// The side of the square matrices; nothing if even the smallest do not fit.
std::optional<int> side_for(const Type& type, const Capacity& capacity);

/// The rows of A and the columns of B repeat with these periods, which divide no tile. So the host can work
/// out every element of the result.
inline constexpr int a_period = 31;
inline constexpr int b_period = 37;

/// One period of each matrix: rows of A, columns of B, and columns of the result.
struct ExactProduct {
  std::vector<std::uint8_t> a;
  std::vector<std::uint8_t> b;
  std::vector<std::uint8_t> result;
};

/// Whole numbers whose sums are exact in any order, so that only the result's last rounding is left.
ExactProduct exact_product(const Type& type, int side, std::uint64_t seed);

}  // namespace fleetpeak::kernels::gemm
