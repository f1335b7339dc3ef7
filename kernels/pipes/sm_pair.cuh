// Two blocks that form a cluster, and so run at the same time on neighbouring SMs. For 9.0 and later.
#pragma once

#include "kernels/pipes/mbarrier.cuh"

namespace fleetpeak::kernels {

/// 0 or 1.
__device__ inline unsigned rank_in_pair() {
  unsigned rank;
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  return rank;
}

/// A barrier for all threads of both blocks. Like __syncthreads it has no timeout, so every wait on the way
/// to it must have one.
__device__ inline void sync_pair() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

/// What this address in shared memory is in the block of that rank.
__device__ inline std::uint32_t address_in_block(unsigned rank, std::uint32_t address) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

__device__ inline void arrive_in_block(unsigned rank, std::uint64_t* barrier) {
  asm volatile(
      "mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(address_in_block(rank, shared_address(barrier)))
      : "memory");
}

}  // namespace fleetpeak::kernels
