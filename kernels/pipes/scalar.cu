// The pipes of the CUDA cores, on every architecture.
#include "kernels/harness/timed_block.cuh"
#include "kernels/pipes/families.h"
#include "kernels/pipes/scalar_workload.h"

namespace fleetpeak::kernels {
namespace scalar {

struct Fp64 {
  using Word = std::uint64_t;
  static constexpr std::string_view name = "fma.f64";
  static constexpr int ops = 2;
  static constexpr NumberFormat format = formats::f64;
  static Workload workload(std::uint64_t seed) { return fma_workload(format, seed); }
  __device__ static void step(Word& x, Word a, Word b) {
    asm volatile("fma.rn.f64 %0, %1, %2, %0;" : "+l"(x) : "l"(a), "l"(b));
  }
};

struct Fp32 {
  using Word = std::uint32_t;
  static constexpr std::string_view name = "fma.f32";
  static constexpr int ops = 2;
  static constexpr NumberFormat format = formats::f32;
  static Workload workload(std::uint64_t seed) { return fma_workload(format, seed); }
  __device__ static void step(Word& x, Word a, Word b) {
    asm volatile("fma.rn.f32 %0, %1, %2, %0;" : "+r"(x) : "r"(a), "r"(b));
  }
};

struct Fp16 {
  using Word = std::uint32_t;
  static constexpr std::string_view name = "fma.f16x2";
  static constexpr int ops = 4;
  static constexpr NumberFormat format = formats::f16;
  static Workload workload(std::uint64_t seed) { return fma_workload(format, seed); }
  __device__ static void step(Word& x, Word a, Word b) {
    asm volatile("fma.rn.f16x2 %0, %1, %2, %0;" : "+r"(x) : "r"(a), "r"(b));
  }
};

struct Bf16 {
  using Word = std::uint32_t;
  static constexpr std::string_view name = "fma.bf16x2";
  static constexpr int ops = 4;
  static constexpr NumberFormat format = formats::bf16;
  static Workload workload(std::uint64_t seed) { return fma_workload(format, seed); }
  __device__ static void step([[maybe_unused]] Word& x, [[maybe_unused]] Word a, [[maybe_unused]] Word b) {
#if __CUDA_ARCH__ >= 800
    asm volatile("fma.rn.bf16x2 %0, %1, %2, %0;" : "+r"(x) : "r"(a), "r"(b));
#else
    __trap();
#endif
  }
};

struct Int32 {
  using Word = std::uint32_t;
  static constexpr std::string_view name = "mad.lo.u32";
  static constexpr int ops = 2;
  static constexpr NumberFormat format = formats::s32;
  static Workload workload(std::uint64_t seed) { return mad_workload(seed); }
  // With x as the addend the product would not change, and could be taken out of the loop.
  __device__ static void step(Word& x, Word a, Word b) {
    asm volatile("mad.lo.u32 %0, %0, %1, %2;" : "+r"(x) : "r"(a), "r"(b));
  }
};

struct Dp4a {
  using Word = std::uint32_t;
  static constexpr std::string_view name = "dp4a.s32";
  static constexpr int ops = 8;
  static constexpr NumberFormat format = formats::s32;
  static Workload workload(std::uint64_t seed) { return dp4a_workload(seed); }
  __device__ static void step([[maybe_unused]] Word& x, [[maybe_unused]] Word a, [[maybe_unused]] Word b) {
#if __CUDA_ARCH__ >= 610
    asm volatile("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(x) : "r"(a), "r"(b));
#else
    __trap();
#endif
  }
};

template <class Definition>
constexpr Constants constants_of = constants_for(Definition::format);

/// One load fills neighbouring registers, which puts every `x` in another bank than every `a`. In the same
/// bank they cost Hopper's FP32 about 0.1%. Volatile, or the starts would be kept in registers.
__device__ inline void load_both(const std::uint32_t* from, std::uint32_t& x, std::uint32_t& a) {
  asm volatile("ld.volatile.global.v2.u32 {%0, %1}, [%2];" : "=r"(x), "=r"(a) : "l"(from));
}

/// These span the banks anyway, and FP64 has no registers to spare for an `a` that it does not use.
__device__ inline void load_both(const std::uint64_t* from, std::uint64_t& x, std::uint64_t& a) {
  x = *static_cast<const volatile std::uint64_t*>(from);
  a = __ldg(from + 1);
}

/// Takes one from `count`, and says whether there was one to take. The carry makes that one instruction,
/// where a comparison would be a second, and each takes an issue slot from FP32 and FP16.
__device__ inline bool count_down(unsigned& count) {
  unsigned carry;
  asm volatile("add.cc.u32 %0, %0, 0xffffffff; addc.u32 %1, 0, 0;" : "+r"(count), "=r"(carry));
  return carry != 0;
}

/// On Hopper, where the loop starts in its cache line moves FP16 by up to 0.1%. So run the benchmark after
/// any change to the code before it.
template <class Definition>
__global__ void __launch_bounds__(threads, 1) run_chains(const PipeArguments arguments) {
  using Word = typename Definition::Word;
  constexpr Constants constants = constants_of<Definition>;
  const Word* const own = static_cast<const Word*>(arguments.operands) + std::size_t{2} * threadIdx.x;
  Word x[chains];
  // Those past `operand_pairs` are loaded, and never used.
  Word a[chains];
  const auto start_chains = [&] {
#pragma unroll
    for (int chain = 0; chain < chains; ++chain)
      load_both(own + place_of_operand(chain, 0), x[chain], a[chain]);
  };
  start_chains();
  if (flips_bit(arguments)) x[0] ^= 1;

  run_timed(arguments, [&] {
    std::uint64_t checksum = 0;
#pragma unroll 1
    for (int left = arguments.passes; left > 0; left -= passes_per_round) {
      unsigned further_passes = min(left, passes_per_round) - 1;
#pragma unroll 1
      do {
#pragma unroll
        for (int step = 0; step < steps; ++step) {
          const int pair = pair_of_step(step);
          const auto b = static_cast<Word>(constants.b[pair]);
#pragma unroll
          for (int chain = 0; chain < chains; ++chain) Definition::step(x[chain], a[pair], b);
        }
      } while (count_down(further_passes));
      checksum = fold(checksum, sum_of_round(x));
      if (left <= passes_per_round) break;
      start_chains();
    }
    return checksum;
  });
}

template <class Definition>
Pipe pipe() {
  constexpr double ops_per_pass = double{Definition::ops} * steps * chains * threads;
  return {Definition::name, run_chains<Definition>, threads, ops_per_pass, Definition::workload, nullptr};
}

}  // namespace scalar

std::vector<Pipe> scalar_pipes() {
  using namespace scalar;
  return {pipe<Fp64>(), pipe<Fp32>(), pipe<Fp16>(), pipe<Bf16>(), pipe<Int32>(), pipe<Dp4a>()};
}

}  // namespace fleetpeak::kernels
