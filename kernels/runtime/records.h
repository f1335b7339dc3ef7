// What passes between the host and a kernel.
#pragma once

#include <cstdint>

namespace fleetpeak::kernels {

/// What one block of a pipe's kernel reports. The host fills it with `poison_byte` before the launch.
struct SmRecord {
  std::uint64_t start_ns;
  std::uint64_t end_ns;
  std::uint64_t cycles;
  std::uint64_t answer;
  int sm;
  /// Differs from `sm` if the block was switched out and resumed elsewhere, which spoils `cycles`.
  int last_sm;
};
inline constexpr int poison_byte = 0xff;
inline constexpr int no_sm = -1;

struct PipeArguments {
  const void* operands;
  /// One for each block.
  SmRecord* records;
  int passes;
  int flip_bit_on_sm;
};

/// What all blocks of a memory kernel report together. It starts as zeros and is only raised or added to,
/// so a minimum is kept as the maximum of the complement.
struct PassRecord {
  unsigned long long not_start_ns;
  unsigned long long end_ns;
  /// The rest is for a check: the sum of the words read, and those that differ from the pattern.
  unsigned long long sum;
  unsigned long long wrong_words;
  unsigned long long not_first_wrong_word;
};

}  // namespace fleetpeak::kernels
