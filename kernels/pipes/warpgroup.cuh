// What the wgmma and tcgen05 kernels share: swizzled tiles in shared memory, and two warpgroups that take
// turns.
#pragma once

#include "kernels/harness/timed_block.cuh"
#include "kernels/pipes/tensor_workload.h"

namespace fleetpeak::kernels {

/// Eight rows of 128 bytes: the period of the swizzle, and the alignment of a tile.
constexpr int swizzle_bytes = 1024;

/// Where the `index`th 16 bytes of a row-major tile go under the 128-byte swizzle.
__device__ inline unsigned swizzled(unsigned index) { return index ^ (index / 8 % 8); }

/// Describes a swizzled tile in shared memory. Adding 1 moves its start on by 16 bytes.
__device__ inline std::uint64_t describe_tile(const void* tile) {
  constexpr std::uint64_t swizzle_128 = std::uint64_t{1} << 62;
  constexpr std::uint64_t stride = std::uint64_t{swizzle_bytes / 16} << 32;
  return swizzle_128 | stride | (static_cast<std::uint32_t>(__cvta_generic_to_shared(tile)) & 0x3ffff) / 16;
}

/// Lets the tensor cores see this thread's ordinary stores to shared memory.
__device__ inline void publish_shared() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

struct SharedTiles {
  const uint4* a;
  const uint4* b;
  /// A copy of A that only the first instruction reads: a flipped bit is a fault that passes.
  const uint4* first_a;
};

/// Brings the operands into shared memory. They are ready after the block's next barrier.
template <int rows, int columns, int threads>
__device__ __forceinline__ SharedTiles load_tiles(const PipeArguments& arguments, std::uint32_t lowest_bit) {
  constexpr int a_chunks = rows * tensor::row_bytes / sizeof(uint4);
  constexpr int b_chunks = columns * tensor::row_bytes / sizeof(uint4);
  extern __shared__ __align__(swizzle_bytes) uint4 tiles[];
  uint4* const first_a = tiles + a_chunks + b_chunks;
  for (unsigned i = threadIdx.x; i < a_chunks + b_chunks; i += threads) {
    const uint4 chunk = static_cast<const uint4*>(arguments.operands)[i];
    tiles[swizzled(i)] = chunk;
    if (i < a_chunks) first_a[swizzled(i)] = chunk;
  }
  if (flips_bit(arguments)) first_a[0].x ^= lowest_bit;
  publish_shared();
  return {tiles, tiles + a_chunks, first_a};
}

/// The same as `fold`, from products of 32 bits. On Hopper one wide multiply in each warp holds up the tensor
/// cores for 14 clocks, even while they work for another warp.
__device__ inline std::uint64_t fold_narrowly(std::uint64_t checksum, std::uint32_t round_sum) {
  constexpr auto golden_low = static_cast<std::uint32_t>(golden);
  constexpr auto golden_high = static_cast<std::uint32_t>(golden >> 32);
  const auto low = static_cast<std::uint32_t>(checksum);
  const auto high = static_cast<std::uint32_t>(checksum >> 32);
  // The upper half of low × golden_low, by long multiplication with digits of 16 bits.
  const std::uint32_t first = (low & 0xffff) * (golden_low & 0xffff);
  const std::uint32_t second = (low >> 16) * (golden_low & 0xffff) + (first >> 16);
  const std::uint32_t third = (low & 0xffff) * (golden_low >> 16) + (second & 0xffff);
  const std::uint32_t upper = (low >> 16) * (golden_low >> 16) + (second >> 16) + (third >> 16);
  return (std::uint64_t{upper + low * golden_high + high * golden_low} << 32 | low * golden_low) + round_sum;
}

/// Barrier 0 is that of __syncthreads, so group g waits at barrier g + 1.
template <int threads>
__device__ inline void await_turn(unsigned group) {
  asm volatile("bar.sync %0, %1;" ::"r"(group + 1), "n"(threads) : "memory");
}

template <int threads>
__device__ inline void give_turn(unsigned group) {
  asm volatile("bar.arrive %0, %1;" ::"r"(group + 1), "n"(threads) : "memory");
}

}  // namespace fleetpeak::kernels
