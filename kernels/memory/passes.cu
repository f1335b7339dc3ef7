#include "kernels/harness/timed_block.cuh"
#include "kernels/memory/passes.h"

namespace fleetpeak::kernels {
namespace pass {

/// Two words of the pattern: one access of 16 bytes.
using Pair = ulonglong2;

/// Calls `visit` between the timers, with the index of this thread's first pair.
template <int threads, int pairs, class Visit>
__device__ __forceinline__ void visit_tile(PassRecord* record, Visit visit) {
  // Blocks start in order, so those in the middle can spare themselves the atomics.
  constexpr unsigned blocks_at_each_end = 2048;
  if (threadIdx.x == 0 && blockIdx.x < blocks_at_each_end) atomicMax(&record->not_start_ns, ~global_ns());
  visit(std::size_t{blockIdx.x} * threads * pairs + threadIdx.x);
  if (gridDim.x - blockIdx.x > blocks_at_each_end) return;
  __syncthreads();
  if (threadIdx.x == 0) atomicMax(&record->end_ns, global_ns());
}

template <int threads>
__global__ void __launch_bounds__(threads) write_pattern(const PassArguments arguments) {
  visit_tile<threads, 1>(arguments.record, [&](std::size_t pair) {
    const std::uint64_t flip = 2 * pair == arguments.flipped_word ? 1 : 0;
    static_cast<Pair*>(arguments.to)[pair] = {pattern_word(2 * pair, arguments.salt) ^ flip,
                                              pattern_word(2 * pair + 1, arguments.salt)};
  });
}

template <int threads, int pairs>
__global__ void __launch_bounds__(threads) check_pattern(const PassArguments arguments) {
  std::uint64_t sum = 0;
  std::uint64_t wrong_words = 0;
  std::uint64_t first_wrong = no_word;
  visit_tile<threads, pairs>(arguments.record, [&](std::size_t first) {
    Pair found[pairs];
#pragma unroll
    for (int i = 0; i < pairs; ++i)
      found[i] = __ldcg(static_cast<const Pair*>(arguments.from) + first + i * threads);
    const auto for_each_word = [&](auto visit) {
#pragma unroll
      for (int i = 0; i < pairs; ++i) {
        visit(2 * (first + i * threads), found[i].x);
        visit(2 * (first + i * threads) + 1, found[i].y);
      }
    };
    std::uint64_t differences = 0;
    for_each_word([&](std::uint64_t index, std::uint64_t word) {
      sum += word;
      differences |= word ^ pattern_word(index, arguments.salt);
    });
    if (differences == 0) return;
    for_each_word([&](std::uint64_t index, std::uint64_t word) {
      if (word != pattern_word(index, arguments.salt) && wrong_words++ == 0) first_wrong = index;
    });
  });
  if (wrong_words > 0) {
    atomicAdd(&arguments.record->wrong_words, wrong_words);
    atomicMax(&arguments.record->not_first_wrong_word, ~first_wrong);
  }
  sum = block_sum(sum);
  if (threadIdx.x == 0) atomicAdd(&arguments.record->sum, sum);
}

template <int threads>
__global__ void __launch_bounds__(threads) copy_words(const PassArguments arguments) {
  visit_tile<threads, 1>(arguments.record, [&](std::size_t pair) {
    const Pair* const from = static_cast<const Pair*>(arguments.from) + pair;
    const Pair words = __ldcg(from);
#if __CUDA_ARCH__ == 900
    // A whole tile, asked for at once, reaches the DRAM as a longer run of reads. Other chips are not
    // measured.
    constexpr unsigned blocks_ahead = (1 << 20) / (threads * sizeof(Pair));
    if (threadIdx.x == 0 && blockIdx.x + blocks_ahead < gridDim.x) {
      asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from + blocks_ahead * threads),
                   "n"(threads * sizeof(Pair))
                   : "memory");
    }
#endif
    static_cast<Pair*>(arguments.to)[pair] = words;
  });
}

// It only adds, since comparing every word would take the SMs longer than the cache takes to answer.
template <int threads, int pairs>
__global__ void __launch_bounds__(threads) reread_words(const PassArguments arguments) {
  const auto tiles = static_cast<unsigned>(arguments.bytes / (threads * pairs * sizeof(Pair)));
  const Pair* from =
      static_cast<const Pair*>(arguments.from) + blockIdx.x % tiles * threads * pairs + threadIdx.x;
  std::uint64_t sum = 0;
  visit_tile<threads, pairs>(arguments.record, [&](std::size_t) {
#pragma unroll
    for (int i = 0; i < pairs; ++i) {
      const Pair found = __ldcg(from + i * threads);
      sum += found.x + found.y;
    }
  });
  sum = block_sum(sum);
  if (threadIdx.x == 0) atomicAdd(&arguments.record->sum, sum);
}

template <int threads, int pairs, bool reads, bool writes>
__global__ void __launch_bounds__(threads) march_words(const MarchArguments arguments) {
  PassRecord* const record = &arguments.record->pass;
  Pair* const memory = static_cast<Pair*>(arguments.memory);
  std::uint64_t sum = 0;
  visit_tile<threads, pairs>(record, [&](std::size_t first) {
    Pair found[pairs] = {};
    if constexpr (reads) {
#pragma unroll
      for (int i = 0; i < pairs; ++i) found[i] = __ldcg(memory + first + i * threads);
    }
    const auto exchange = [&](std::uint64_t index, std::uint64_t word) {
      const std::uint64_t wrong_bits = word ^ (arguments.expected.first + index * arguments.expected.step);
      if (reads && wrong_bits != 0) {
        atomicAdd(&record->wrong_words, 1);
        atomicMax(&record->not_first_wrong_word, ~index);
        atomicOr(&arguments.record->wrong_bits, wrong_bits);
      }
      sum += word + 2;
      return (arguments.next.first + index * arguments.next.step) ^ (index == arguments.flipped_word ? 1 : 0);
    };
#pragma unroll
    for (int i = 0; i < pairs; ++i) {
      const std::size_t pair = first + i * threads;
      const Pair next{exchange(2 * pair, found[i].x), exchange(2 * pair + 1, found[i].y)};
      if (writes) memory[pair] = next;
    }
  });
  if constexpr (reads) {
    sum = block_sum(sum);
    if (threadIdx.x == 0) atomicAdd(&record->sum, sum);
  }
}

template <int threads, int pairs, bool reads, bool writes>
March march() {
  return {march_words<threads, pairs, reads, writes>, threads, threads * pairs * sizeof(Pair)};
}

}  // namespace pass

// The shapes are those that did best on H100 and H200 together. Many small blocks beat a few that loop,
// because they keep the addresses in flight close to each other.
MemoryPass write_pass() { return {pass::write_pattern<512>, 512, 512 * sizeof(pass::Pair)}; }
MemoryPass check_pass() { return {pass::check_pattern<256, 8>, 256, 256 * 8 * sizeof(pass::Pair)}; }
MemoryPass copy_pass() { return {pass::copy_words<256>, 256, 256 * sizeof(pass::Pair)}; }
MemoryPass reread_pass() { return {pass::reread_words<256, 16>, 256, 256 * 16 * sizeof(pass::Pair)}; }

March march_kernel(bool reads, bool writes) {
  if (!reads) return pass::march<512, 1, false, true>();
  return writes ? pass::march<256, 4, true, true>() : pass::march<256, 8, true, false>();
}

}  // namespace fleetpeak::kernels
