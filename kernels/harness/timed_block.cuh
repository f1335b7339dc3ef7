// The frame around every pipe's loop: the SM's own timers before and after, then its answer.
#pragma once

#include "kernels/runtime/checksum.h"
#include "kernels/runtime/records.h"

namespace fleetpeak::kernels {

__device__ inline std::uint64_t global_ns() {
  std::uint64_t ns;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns)::"memory");
  return ns;
}

__device__ inline std::uint64_t sm_cycles() {
  std::uint64_t cycles;
  asm volatile("mov.u64 %0, %%clock64;" : "=l"(cycles)::"memory");
  return cycles;
}

__device__ inline int sm_id() {
  int sm;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(sm)::"memory");
  return sm;
}

/// Whether this is the one thread of the launch that is to flip a bit.
__device__ inline bool flips_bit(const PipeArguments& arguments) {
  return threadIdx.x == 0 && sm_id() == arguments.flip_bit_on_sm;
}

/// Zero, but for all that the compiler knows it differs from pass to pass. Work that starts from it cannot be
/// taken out of the loop, even by a driver that compiles the PTX for a chip whose machine code no test has
/// read.
__device__ inline unsigned hidden_zero(int pass) { return pass & blockIdx.y; }

/// The sum of `value` over a block of whole warps, in thread 0. At most once in a kernel.
__device__ inline std::uint64_t block_sum(std::uint64_t value) {
  __shared__ std::uint64_t warp_sums[32];
  for (int distance = 16; distance > 0; distance /= 2) value += __shfl_down_sync(~0U, value, distance);
  if (threadIdx.x % 32 == 0) warp_sums[threadIdx.x / 32] = value;
  __syncthreads();
  if (threadIdx.x == 0) {
#pragma unroll 1
    for (unsigned warp = 1; warp < blockDim.x / 32; ++warp) value += warp_sums[warp];
  }
  return value;
}

/// Times `work`, which returns the thread's checksum, and writes the block's record.
template <class Work>
__device__ __forceinline__ void run_timed(const PipeArguments& arguments, Work work) {
  __shared__ SmRecord record;
  __syncthreads();
  if (threadIdx.x == 0) {
    record.sm = sm_id();
    record.start_ns = global_ns();
    record.cycles = sm_cycles();
  }
  // Without this, other warps could do part of their work before the timers are read.
  __syncthreads();
  const std::uint64_t checksum = work();
  __syncthreads();
  if (threadIdx.x == 0) {
    record.cycles = sm_cycles() - record.cycles;
    record.end_ns = global_ns();
    record.last_sm = sm_id();
  }
  const std::uint64_t answer = block_sum(share_of_answer(checksum, threadIdx.x));
  if (threadIdx.x == 0) {
    record.answer = answer;
    arguments.records[blockIdx.x] = record;
  }
}

/// The sum of one round, from all the results that a thread holds.
template <class Word, int count>
__device__ __forceinline__ std::uint32_t sum_of_round(const Word (&results)[count]) {
  std::uint32_t sum = 0;
#pragma unroll
  for (int i = 0; i < count; ++i) {
    sum = add_word(sum, static_cast<std::uint32_t>(results[i]));
    if constexpr (sizeof(Word) == 8) sum = add_word(sum, static_cast<std::uint32_t>(results[i] >> 32));
  }
  return sum;
}

}  // namespace fleetpeak::kernels
