// A pipe's seeded operands, with the answer that they must give.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "kernels/runtime/checksum.h"

namespace fleetpeak::kernels {

struct Workload {
  std::vector<std::uint8_t> operands;
  /// Every SM's answer after so many passes. Empty where the hardware's rounding is not specified.
  std::function<std::uint64_t(int passes)> answer;

  /// Little-endian, as the GPU reads it.
  void append(std::uint64_t value, int bits) {
    for (int bit = 0; bit < bits; bit += 8) operands.push_back(static_cast<std::uint8_t>(value >> bit));
  }
};

/// The same sequence on every host, which the standard library's distributions do not promise.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(mix(seed)) {}
  std::uint64_t next() { return mix(state_ += golden); }
  /// From `low` to `high`, both included.
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(next() % static_cast<std::uint64_t>(high - low + 1));
  }
  bool coin() { return (next() & 1) != 0; }

 private:
  std::uint64_t state_;
};

/// x → factor × x + offset, modulo 2^64.
struct Affine {
  std::uint64_t factor = 1;
  std::uint64_t offset = 0;

  constexpr std::uint64_t operator()(std::uint64_t x) const { return factor * x + offset; }
  constexpr Affine then(Affine next) const { return {next.factor * factor, next(offset)}; }
  constexpr Affine repeated(int times) const {
    Affine result;
    for (Affine power = *this; times > 0; times /= 2, power = power.then(power)) {
      if (times % 2 == 1) result = result.then(power);
    }
    return result;
  }
};

/// The sum of a round in which a thread holds these values, packed into words as the GPU has them.
inline std::uint32_t sum_of_round(const std::vector<std::uint64_t>& values, int bits) {
  std::vector<std::uint32_t> words(values.size() * bits / 32);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::size_t offset = i * bits;
    words[offset / 32] |= static_cast<std::uint32_t>(values[i] << (offset % 32));
    if (bits == 64) words[offset / 32 + 1] = static_cast<std::uint32_t>(values[i] >> 32);
  }
  std::uint32_t sum = 0;
  for (const std::uint32_t word : words) sum = add_word(sum, word);
  return sum;
}

/// A thread's checksum after `rounds` rounds that each gave `round_sum`.
constexpr std::uint64_t fold_rounds(std::uint32_t round_sum, int rounds) {
  return Affine{golden, round_sum}.repeated(rounds)(0);
}

}  // namespace fleetpeak::kernels
