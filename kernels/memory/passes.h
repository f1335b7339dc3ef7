// The kernels that write, copy and check the pattern of the memory tests.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/runtime/records.h"

namespace fleetpeak::kernels {

inline constexpr std::uint64_t no_word = ~std::uint64_t{0};

struct PassArguments {
  void* to;
  const void* from;
  /// A multiple of the kernel's `tile_bytes`.
  std::size_t bytes;
  std::uint64_t salt;
  /// The word whose lowest bit a write flips.
  std::uint64_t flipped_word = no_word;
  PassRecord* record;
};

struct MemoryPass {
  void (*entry)(PassArguments);
  unsigned threads;
  /// What one block moves.
  std::size_t tile_bytes;
};

/// Fills `to` with the pattern.
MemoryPass write_pass();
/// Compares every word of `from` with the pattern, and adds them up.
MemoryPass check_pass();
MemoryPass copy_pass();
/// Adds up the words of `from`. Blocks past its end begin again at its start.
MemoryPass reread_pass();

/// Word i is `first` + i × `step`.
struct Pattern {
  std::uint64_t step = 0;
  std::uint64_t first = 0;

  constexpr Pattern from(std::uint64_t word) const { return {step, first + word * step}; }
};

struct MarchRecord {
  /// Its sum counts each word as two more than it is, so that neither all zeros nor all ones add up to 0.
  PassRecord pass;
  /// Those that differed in any word.
  unsigned long long wrong_bits;
};

struct MarchArguments {
  void* memory;
  Pattern expected;
  Pattern next;
  /// The word whose lowest bit a write flips.
  std::uint64_t flipped_word;
  MarchRecord* record;
};

struct March {
  void (*entry)(MarchArguments);
  unsigned threads;
  std::size_t tile_bytes;
};

/// Compares each word with `expected`, or overwrites it with `next`, or does the one and then the other.
March march_kernel(bool reads, bool writes);

}  // namespace fleetpeak::kernels
