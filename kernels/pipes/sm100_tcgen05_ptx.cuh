// tcgen05, as the PTX manual spells it. For the `a` and `f` targets of 10.x and 11.0.
#pragma once

#include "kernels/pipes/mbarrier.cuh"

// .scale_vec::2X is for sm_100a alone, and the name that replaces it came with the family targets.
#if __CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ < 9
#define FLEETPEAK_BLOCKS_OF_32 ".scale_vec::2X"
#else
#define FLEETPEAK_BLOCKS_OF_32 ".block32"
#endif

namespace fleetpeak::kernels::tcgen05 {

enum class Kind { tf32, f16, f8f6f4, i8, mxf4 };

/// The operands of one tcgen05.mma: D = A × Bᵀ, plus D if `add`.
struct Product {
  /// In tensor memory, whose addresses have the lane in the upper half and the column in the lower.
  std::uint32_t d;
  /// Shared memory descriptors.
  std::uint64_t a;
  std::uint64_t b;
  std::uint32_t instruction;
  /// In tensor memory, for mxf4.
  std::uint32_t a_scales;
  std::uint32_t b_scales;
  int add;
  /// In tensor memory, for a sparse A.
  std::uint32_t metadata;
};

/// The instructions, for whole warps unless they say otherwise. The tests put a model in its place, which
/// other chips can run. With two `sms`, a warp of each block allocates and releases, and one block multiplies
/// and commits for both.
template <int sms>
struct Hardware {
  /// All 512 columns. This would wait for another block that held some, but each has its SM to itself.
  __device__ static void allocate(std::uint32_t* address) {
    asm volatile(
        "tcgen05.alloc.cta_group::%1.sync.aligned.shared::cta.b32 [%0], 512;" ::"r"(shared_address(address)),
        "n"(sms)
        : "memory");
    asm volatile("tcgen05.relinquish_alloc_permit.cta_group::%0.sync.aligned;" ::"n"(sms) : "memory");
  }

  __device__ static void release(std::uint32_t address) {
    asm volatile("tcgen05.dealloc.cta_group::%1.sync.aligned.b32 %0, 512;" ::"r"(address), "n"(sms)
                 : "memory");
  }

  /// These two carry the order of tcgen05 instructions across a barrier between threads.
  __device__ static void before_barrier() { asm volatile("tcgen05.fence::before_thread_sync;" ::: "memory"); }
  __device__ static void after_barrier() { asm volatile("tcgen05.fence::after_thread_sync;" ::: "memory"); }

  /// Whether this is the one lane that calls `multiply` and `commit`.
  __device__ static bool issues() {
    unsigned elected;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p; }" : "=r"(elected));
    return elected != 0;
  }

  template <Kind kind, bool is_sparse>
  __device__ static void multiply(const Product& product) {
#define FLEETPEAK_TCGEN05_FORM(form, operands)                                                     \
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %6, 0; tcgen05.mma" form " [%0], %1, %2, " operands \
               "p; }" ::"r"(product.d),                                                            \
               "l"(product.a), "l"(product.b), "r"(product.instruction), "r"(product.a_scales),    \
               "r"(product.b_scales), "r"(product.add), "r"(product.metadata), "n"(sms)            \
               : "memory")
#define FLEETPEAK_TCGEN05_MMA(of_kind, qualifiers, scales)                                       \
  if constexpr (kind == Kind::of_kind && is_sparse)                                              \
    FLEETPEAK_TCGEN05_FORM(".sp.cta_group::%8.kind::" #of_kind qualifiers, "[%7], %3, " scales); \
  if constexpr (kind == Kind::of_kind && !is_sparse)                                             \
  FLEETPEAK_TCGEN05_FORM(".cta_group::%8.kind::" #of_kind qualifiers, "%3, " scales)
    FLEETPEAK_TCGEN05_MMA(tf32, "", "");
    FLEETPEAK_TCGEN05_MMA(f16, "", "");
    FLEETPEAK_TCGEN05_MMA(f8f6f4, "", "");
    FLEETPEAK_TCGEN05_MMA(i8, "", "");
    FLEETPEAK_TCGEN05_MMA(mxf4, ".block_scale" FLEETPEAK_BLOCKS_OF_32, "[%4], [%5], ");
#undef FLEETPEAK_TCGEN05_MMA
#undef FLEETPEAK_TCGEN05_FORM
  }

  /// Arrives at the barrier, in each of the blocks, once this thread's products are done.
  __device__ static void commit(std::uint64_t* barrier) {
    if constexpr (sms == 1) {
      asm volatile("tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%0];" ::"r"(
                       shared_address(barrier))
                   : "memory");
    } else {
      constexpr std::uint16_t both_blocks = 0b11;
      asm volatile(
          "tcgen05.commit.cta_group::2.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64 [%0], "
          "%1;" ::"r"(shared_address(barrier)),
          "h"(both_blocks)
          : "memory");
    }
  }

  /// Each thread gets 16 columns of one lane. A warp reaches only its quarter of the lanes.
  __device__ static void load(std::uint32_t address, std::uint32_t (&words)[16]) {
    // One statement, so that the compiler cannot read the registers before the wait.
    asm volatile(
        "tcgen05.ld.sync.aligned.32x32b.x16.b32 "
        "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15}, [%16];"
        "tcgen05.wait::ld.sync.aligned;"
        : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3]), "=r"(words[4]), "=r"(words[5]),
          "=r"(words[6]), "=r"(words[7]), "=r"(words[8]), "=r"(words[9]), "=r"(words[10]), "=r"(words[11]),
          "=r"(words[12]), "=r"(words[13]), "=r"(words[14]), "=r"(words[15])
        : "r"(address)
        : "memory");
  }

  /// Each thread writes one column of one lane.
  __device__ static void store(std::uint32_t address, std::uint32_t word) {
    asm volatile(
        "tcgen05.st.sync.aligned.32x32b.x1.b32 [%0], {%1}; tcgen05.wait::st.sync.aligned;" ::"r"(address),
        "r"(word)
        : "memory");
  }
};

}  // namespace fleetpeak::kernels::tcgen05
