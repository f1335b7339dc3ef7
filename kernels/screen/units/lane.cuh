// One thread's stream of operands, and the sum of the results that it has checked.
#pragma once

#include "kernels/harness/operand_masks.h"
#include "kernels/screen/unit.h"

namespace fleetpeak::kernels::screen {

using Half = std::uint16_t;
using Word = std::uint32_t;
using Wide = std::uint64_t;

/// The threads of a block that work on its unit, unless the unit says otherwise.
constexpr unsigned workers = 512;
/// The fresh words of each thread in each round.
constexpr int pool_words = 8;

/// Barrier 0 is that of __syncthreads, which would wait for the heater too.
template <unsigned threads = workers>
__device__ __forceinline__ void sync_workers() {
  asm volatile("bar.sync 1, %0;" ::"n"(threads) : "memory");
}

/// All of the block's dynamic shared memory.
__device__ __forceinline__ uint4* shared_chunks() {
  extern __shared__ __align__(1024) uint4 chunks_of_screen[];
  return chunks_of_screen;
}

/// Gives a word a new value from its old one and its neighbour's. No two old values give the same new one, so
/// an error stays, and the rotation brings the well-mixed top bits down.
__device__ __forceinline__ Word stirred(Word word, Word neighbour) {
  return word * 0x9e3779b5U + __funnelshift_l(neighbour, neighbour, 15);
}

/// Passes each result on as the hardware gave it. The tests put one in its place that spoils some.
struct AsComputed {
  template <class Definition, class... Operands>
  __device__ static Word result(Word computed, Operands... /*operands*/) {
    return computed;
  }
};

template <class Definition, class Results>
struct Lane {
  __device__ __forceinline__ Lane(const Arguments& launch, Wide own_seed) : arguments(launch) {
#pragma unroll
    for (int i = 0; i < pool_words; i += 2) {
      const Wide bits = mix(own_seed + golden * i);
      x[i] = state[i] = static_cast<Word>(bits);
      x[i + 1] = state[i + 1] = static_cast<Word>(bits >> 32);
    }
  }

  __device__ __forceinline__ void draw() {
#pragma unroll
    for (int i = 0; i < pool_words; ++i) {
      state[i] = stirred(state[i], state[(i + 5) % pool_words]);
      const OperandMask& mask = masks[i / 2];
      x[i] =
          (state[i] & static_cast<Word>(mask.keep >> i % 2 * 32)) | static_cast<Word>(mask.set >> i % 2 * 32);
    }
  }

  /// The operand at `place` of the unit's `form`th instruction. Each form has a choice of words of its own,
  /// so that one round tries many combinations.
  template <class Operand, int form, int place>
  __device__ __forceinline__ Operand operand() const {
    if constexpr (sizeof(Operand) == 8) {
      constexpr int i =
          2 * ((form + (place == 0 ? 0 : 1 + (form / 4 + (place - 1) * (1 + form / 12 % 2)) % 3)) % 4);
      return Wide{x[i + 1]} << 32 | x[i];
    } else {
      constexpr int step = place == 0 ? 0 : place == 1 ? 1 + form / 8 % 4 : 5 + form / 8 % 3;
      return static_cast<Operand>(x[(form + step) % pool_words]);
    }
  }
  __device__ __forceinline__ uint4 chunk(int which) const {
    return {x[4 * which], x[4 * which + 1], x[4 * which + 2], x[4 * which + 3]};
  }

  __device__ __forceinline__ void add(Word word) { sum = add_word(sum, word); }

  template <class Result, class... Operands>
  __device__ __forceinline__ void check(Result result, Operands... operands) {
    add(Results::template result<Definition>(static_cast<Word>(result), operands...));
    if constexpr (sizeof(Result) == 8) add(static_cast<Word>(result >> 32));
    ++operations;
  }
  /// Data that were only moved are their own operand.
  template <class Data>
  __device__ __forceinline__ void check_moved(Data data) {
    check(data, data);
  }
  __device__ __forceinline__ void check_moved(uint4 data) {
    check_moved(data.x);
    check_moved(data.y);
    check_moved(data.z);
    check_moved(data.w);
  }
  /// The thread's share of a tensor product, which took so many operations for each of these words.
  template <class Sum, int count, class... Operands>
  __device__ __forceinline__ void check_product(const Sum (&sums)[count], int each, Operands... operands) {
    check(sums[0], operands...);
#pragma unroll
    for (int i = 1; i < count; ++i) {
      add(static_cast<Word>(sums[i]));
      if constexpr (sizeof(Sum) == 8) add(static_cast<Word>(sums[i] >> 32));
    }
    operations += count * each - 1;
  }

  __device__ __forceinline__ uint4* scratch() const {
    return reinterpret_cast<uint4*>(arguments.scratch + blockIdx.x * scratch_bytes);
  }

  const Arguments& arguments;
  Word state[pool_words];
  OperandMask masks[pool_words / 2];
  /// This round's operands.
  Word x[pool_words];
  unsigned round = 0;
  Word sum = 0;
  unsigned operations = 0;
};

}  // namespace fleetpeak::kernels::screen
