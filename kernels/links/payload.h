// What each rank puts into a collective, and what it must get out. Any rank can work out any word by itself.
#pragma once

#include <cstddef>
#include <cstdint>

#include "catalog/operation.h"
#include "kernels/runtime/checksum.h"

namespace fleetpeak::kernels {

/// Several operations of one size, each on a slice of its own. A message has a chunk for each rank.
struct Payload {
  Operation operation;
  unsigned rank, ranks;
  unsigned operations;
  std::size_t chunk_words;
  std::uint64_t seed;

  FLEETPEAK_SHARED unsigned input_chunks() const { return operation == Operation::all_gather ? 1 : ranks; }
  FLEETPEAK_SHARED unsigned output_chunks() const {
    return operation == Operation::reduce_scatter ? 1 : ranks;
  }
  /// Its words are whole numbers, which travel as floats. Others are any 32 bits.
  FLEETPEAK_SHARED bool sums() const {
    return operation == Operation::all_reduce || operation == Operation::reduce_scatter;
  }

  /// Names the data of the buffer's `place`th chunk, the same at both of its ends.
  FLEETPEAK_SHARED std::uint64_t key(std::size_t place, bool of_input) const {
    const unsigned chunks = of_input ? input_chunks() : output_chunks();
    const std::uint64_t part = chunks == 1 ? rank : place % chunks;
    const std::uint64_t route = operation != Operation::all_to_all ? part
                                : of_input                         ? std::uint64_t{rank} * ranks + part
                                                                   : part * ranks + rank;
    return mix(mix(seed + place / chunks) + route);
  }

  // Every rank adds a common term, and one of them a second. Each partial sum is below 2^24, and so exact in
  // any order.
  FLEETPEAK_SHARED std::uint32_t word(std::uint64_t key, std::size_t index, bool of_input) const {
    const std::uint64_t bits = mix(pattern_word(index, key));
    if (!sums()) return static_cast<std::uint32_t>(bits);
    constexpr std::uint32_t half = (1U << 23) - 1;
    const std::uint32_t common = 1 + static_cast<std::uint32_t>((bits & half) * (half / ranks) >> 23);
    const auto second = static_cast<std::uint32_t>(bits >> 23) & half;
    if (!of_input) return common * ranks + second;
    return common + ((bits >> 46) * ranks >> 18 == rank ? second : 0);
  }
};

/// It starts as zeros.
struct PayloadCheck {
  unsigned long long right_words;
  unsigned long long not_first_wrong_word;
};

struct PayloadArguments {
  Payload payload;
  std::uint32_t* words;
  PayloadCheck* check;
  /// Spoils one bit of the input.
  bool flip_bit;
  unsigned blocks_per_chunk;
};

void (*fill_payload_kernel())(PayloadArguments);
void (*check_payload_kernel())(PayloadArguments);

}  // namespace fleetpeak::kernels
