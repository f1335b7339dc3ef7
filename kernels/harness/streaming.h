// The kernels that fill and compare a large buffer.
#pragma once

#include <cstddef>
#include <cstdint>

namespace fleetpeak::kernels {

struct FillArguments {
  std::uint64_t* words;
  std::size_t count;
  std::uint64_t seed;
  std::uint64_t random_bits;
  std::uint64_t set_bits;
};

/// Starts as zeros, so the first wrong word is kept as the maximum of its complement.
struct Comparison {
  unsigned long long equal_words;
  unsigned long long not_first_wrong_word;
};

struct CompareArguments {
  /// Poisoned as it is read, so that a result that is not written again is wrong the next time.
  std::uint64_t* found;
  const std::uint64_t* expected;
  std::size_t count;
  Comparison* comparison;
};

/// These two take any grid of whole warps.
void (*fill_kernel())(FillArguments);
void (*compare_kernel())(CompareArguments);

}  // namespace fleetpeak::kernels
