// Masks that turn random bits into numbers of a chosen kind: `(random & keep) | set`.
#pragma once

#include "kernels/runtime/checksum.h"
#include "kernels/runtime/number_format.h"

namespace fleetpeak::kernels {

/// For all the numbers in 64 bits.
struct OperandMask {
  std::uint64_t keep = ~std::uint64_t{0};
  std::uint64_t set = 0;
};

namespace masks {

FLEETPEAK_SHARED constexpr std::uint64_t ones(int bits) {
  return bits >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << bits) - 1;
}

/// A field of zeros, of ones, or with a run of either at one end. Those make the longest carries, and ties.
FLEETPEAK_SHARED constexpr OperandMask with_runs(int bits, std::uint32_t dice) {
  const std::uint64_t all = ones(bits);
  const std::uint64_t low = ones(static_cast<int>(dice / 8 % bits));
  const OperandMask kinds[] = {{0, 0},           {0, all}, {all ^ low, 0}, {all ^ low, low},
                               {low, all ^ low}, {low, 0}, {0, low + 1},   {all, 0}};
  OperandMask chosen;
  // A loop, since a kernel would keep an array with a variable index in memory.
  for (unsigned kind = 0; kind < 8; ++kind) chosen = kind == dice % 8 ? kinds[kind] : chosen;
  return chosen;
}

/// The 2^`random_bits` exponents up to that of 1, or those just above it.
FLEETPEAK_SHARED constexpr OperandMask near_one(int bits, int random_bits, bool above) {
  const std::uint64_t keep = ones(random_bits < bits - 1 ? random_bits : bits - 1);
  return {keep, above ? ones(bits - 1) + 1 : ones(bits - 1) ^ keep};
}

FLEETPEAK_SHARED constexpr OperandMask repeated(int bits, OperandMask one) {
  for (; bits < 64; bits *= 2) one = {one.keep | one.keep << bits, one.set | one.set << bits};
  return one;
}

/// With a random sign.
FLEETPEAK_SHARED constexpr OperandMask of_floats(NumberFormat format, OperandMask exponent,
                                                 OperandMask mantissa) {
  const int shift = format.bits - 1 - format.exponent_bits;
  const int unused = shift - format.mantissa_bits;
  return repeated(format.bits,
                  {std::uint64_t{1} << (format.bits - 1) | exponent.keep << shift | mantissa.keep << unused,
                   exponent.set << shift | mantissa.set << unused});
}

}  // namespace masks

/// Random in sign and mantissa, and from 1/8 to 2 in size, so that even FP16 sums stay finite. Integers and
/// FP4 are random in every bit.
FLEETPEAK_SHARED constexpr OperandMask ordinary_operands(NumberFormat format) {
  if (format.exponent_bits <= 2) return {};
  return masks::of_floats(format, masks::near_one(format.exponent_bits, 2, false),
                          {masks::ones(format.mantissa_bits)});
}

/// Numbers of like size, whose sums cancel and round. Those of random bits lie too far apart for that.
FLEETPEAK_SHARED constexpr OperandMask close_operands(NumberFormat format, std::uint64_t dice) {
  if (format.exponent_bits <= 2) return {};
  const int widest = format.exponent_bits - 2 < 5 ? format.exponent_bits - 2 : 5;
  const int random_bits = 1 + static_cast<int>(static_cast<std::uint32_t>(dice >> 8) % widest);
  return masks::of_floats(format, masks::near_one(format.exponent_bits, random_bits, dice % 2 == 1),
                          {masks::ones(format.mantissa_bits)});
}

/// Zeros, subnormals, infinities, NaNs, the ends of the range, and runs of equal bits.
FLEETPEAK_SHARED constexpr OperandMask edge_operands(NumberFormat format, std::uint64_t dice) {
  const auto runs = static_cast<std::uint32_t>(dice >> 32);
  if (format.exponent_bits == 0) return masks::repeated(format.bits, masks::with_runs(format.bits, runs));
  const std::uint64_t top = masks::ones(format.exponent_bits);
  const unsigned kind = dice % 8;
  const OperandMask exponent = kind < 2    ? OperandMask{0, 0}
                               : kind == 2 ? OperandMask{0, 1}
                               : kind == 3 ? OperandMask{0, top - 1}
                               : kind == 4 ? OperandMask{0, top}
                                           : masks::near_one(format.exponent_bits, 2, kind == 5);
  return masks::of_floats(format, exponent, masks::with_runs(format.mantissa_bits, runs));
}

}  // namespace fleetpeak::kernels
