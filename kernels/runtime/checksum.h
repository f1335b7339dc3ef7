// The integer arithmetic that the kernels and their host references share.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define FLEETPEAK_SHARED __host__ __device__
#else
#define FLEETPEAK_SHARED
#endif

namespace fleetpeak::kernels {

/// 2^64 over the golden ratio. It is odd, so multiplying by it loses no bit.
inline constexpr std::uint64_t golden = 0x9e3779b97f4a7c15;

/// A bijection that spreads each bit over the word (the SplitMix64 finaliser).
FLEETPEAK_SHARED constexpr std::uint64_t mix(std::uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

/// The sum of a round after one more result word. One wrong word always changes it. It does not multiply,
/// because a wide multiply holds up the tensor cores.
FLEETPEAK_SHARED constexpr std::uint32_t add_word(std::uint32_t round_sum, std::uint32_t word) {
  return (round_sum << 7 | round_sum >> 25) + word;
}

/// A thread's checksum after one more round. No later round can erase an earlier error, and with 64 bits
/// an error in the sum's top bit does not cancel when it recurs.
FLEETPEAK_SHARED constexpr std::uint64_t fold(std::uint64_t checksum, std::uint32_t round_sum) {
  return checksum * golden + round_sum;
}

/// An SM's answer is the sum of these over its threads.
FLEETPEAK_SHARED constexpr std::uint64_t share_of_answer(std::uint64_t checksum, unsigned thread) {
  return mix(checksum + thread);
}

/// The `index`th 64-bit word of a memory test. No two addresses hold the same word, and a new salt changes
/// all.
FLEETPEAK_SHARED constexpr std::uint64_t pattern_word(std::uint64_t index, std::uint64_t salt) {
  return index * golden + salt;
}

}  // namespace fleetpeak::kernels
