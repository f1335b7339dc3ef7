// A barrier in shared memory whose wait cannot hang. For 9.0 and later.
#pragma once

#include "kernels/harness/timed_block.cuh"

namespace fleetpeak::kernels {

__device__ inline std::uint32_t shared_address(const void* pointer) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}

/// Each phase ends with one arrival.
__device__ inline void init_barrier(std::uint64_t* barrier) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(shared_address(barrier)) : "memory");
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

__device__ inline bool phase_has_ended(std::uint64_t* barrier, unsigned parity) {
  unsigned ended;
  asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
               : "=r"(ended)
               : "r"(shared_address(barrier)), "r"(parity)
               : "memory");
  return ended != 0;
}

/// Gives up after a second. The trap ends the whole launch, and the host gets cudaErrorLaunchFailure.
__device__ inline void await_phase(std::uint64_t* barrier, unsigned parity) {
  constexpr unsigned patience_ns = 1'000'000'000;
  // A longer gap is time in which the block was switched out, and its work stood still too.
  constexpr std::uint64_t longest_try_ns = 20'000'000;
  unsigned waited_ns = 0;
  for (std::uint64_t before = global_ns(); !phase_has_ended(barrier, parity);) {
    const std::uint64_t now = global_ns();
    waited_ns += static_cast<unsigned>(min(now - before, longest_try_ns));
    before = now;
    if (waited_ns > patience_ns) __trap();
  }
}

}  // namespace fleetpeak::kernels
