// The bit layouts of the numbers that the pipes work on.
#pragma once

#include <cstdint>

namespace fleetpeak::kernels {

struct NumberFormat {
  int bits;
  /// 0 for a two's complement integer.
  int exponent_bits;
  /// Without the implied leading one. TF32 leaves the bits below these unused.
  int mantissa_bits;

  constexpr bool is_integer() const { return exponent_bits == 0; }
  constexpr int unused_bits() const { return is_integer() ? 0 : bits - 1 - exponent_bits - mantissa_bits; }
};

namespace formats {
inline constexpr NumberFormat f64{64, 11, 52};
inline constexpr NumberFormat f32{32, 8, 23};
inline constexpr NumberFormat tf32{32, 8, 10};
inline constexpr NumberFormat f16{16, 5, 10};
inline constexpr NumberFormat bf16{16, 8, 7};
inline constexpr NumberFormat e4m3{8, 4, 3};
inline constexpr NumberFormat e2m1{4, 2, 1};
inline constexpr NumberFormat s32{32, 0, 0};
inline constexpr NumberFormat s8{8, 0, 0};
inline constexpr NumberFormat s4{4, 0, 0};
}  // namespace formats

/// The bits of ±1.mantissa × 2^exponent, which must be a normal number.
constexpr std::uint64_t encode_float(NumberFormat format, bool negative, int exponent,
                                     std::uint64_t mantissa) {
  const std::uint64_t biased = exponent + (1 << (format.exponent_bits - 1)) - 1;
  const std::uint64_t sign = negative ? 1 : 0;
  return ((sign << format.exponent_bits | biased) << format.mantissa_bits | mantissa) << format.unused_bits();
}

/// The bits of a whole number that the format holds exactly.
constexpr std::uint64_t encode_whole(NumberFormat format, std::int64_t value) {
  if (format.is_integer())
    return static_cast<std::uint64_t>(value) & (~std::uint64_t{0} >> (64 - format.bits));
  if (value == 0) return 0;
  const std::uint64_t magnitude = value < 0 ? -value : value;
  const int exponent = 63 - __builtin_clzll(magnitude);
  const std::uint64_t fraction = magnitude << (63 - exponent) << 1;
  return encode_float(format, value < 0, exponent, fraction >> (64 - format.mantissa_bits));
}

}  // namespace fleetpeak::kernels
