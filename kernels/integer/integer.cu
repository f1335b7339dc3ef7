#include "kernels/harness/timed_block.cuh"
#include "kernels/integer/integer.h"
#include "kernels/integer/integer_workload.h"

namespace fleetpeak::kernels::integer {

__device__ inline void multiply_add(std::uint64_t& x, std::uint64_t a, std::uint64_t b) {
  asm volatile("mad.lo.u64 %0, %0, %1, %2;" : "+l"(x) : "l"(a), "l"(b));
}
__device__ inline void multiply_add(std::uint32_t& x, std::uint32_t a, std::uint32_t b) {
  asm volatile("mad.lo.u32 %0, %0, %1, %2;" : "+r"(x) : "r"(a), "r"(b));
}
__device__ inline void add_to(std::uint64_t& x, std::uint64_t y) {
  asm volatile("add.u64 %0, %0, %1;" : "+l"(x) : "l"(y));
}
__device__ inline void add_to(std::uint32_t& x, std::uint32_t y) {
  asm volatile("add.u32 %0, %0, %1;" : "+r"(x) : "r"(y));
}

// Each definition holds a thread's operands besides its chains, which it reads from the rows after theirs.

template <class Integer>
struct Multiply {
  using Word = Integer;
  static constexpr int ops = 2;
  __device__ explicit Multiply(const Word* rows) : a(rows[0]), b(rows[threads]) {}
  __device__ void step(Word (&x)[chains], int /*step*/) const {
    for (Word& own : x) multiply_add(own, a, b);
  }
  Word a;
  Word b;
};

template <class Integer>
struct AddInTurn {
  using Word = Integer;
  static constexpr int ops = 1;
  __device__ explicit AddInTurn(const Word* /*rows*/) {}
  __device__ void step(Word (&x)[chains], int /*step*/) const {
    for (int chain = 0; chain < chains; chain += 2) add_to(x[chain], x[chain + 1]);
    for (int chain = 0; chain < chains; chain += 2) add_to(x[chain + 1], x[chain]);
  }
};

/// A selector with its top bit set gives the byte's sign in every bit.
__device__ inline std::uint32_t signed_byte(std::uint32_t word, int byte) {
  std::uint32_t value;
  asm("prmt.b32 %0, %1, 0, %2;" : "=r"(value) : "r"(word), "r"(0x8880 + 0x1111 * byte));
  return value;
}

/// As in a matrix product without dp4a: each packed word is unpacked once, and serves all of a thread's sums.
struct ScalarDot {
  using Word = std::uint32_t;
  static constexpr int ops = 8;
  __device__ explicit ScalarDot(const Word* rows) : a(rows[chains * threads]) {
#pragma unroll
    for (int i = 0; i < 4 * chains; ++i) b[i / 4][i % 4] = signed_byte(rows[i / 4 * threads], i % 4);
  }
  __device__ void step(Word (&x)[chains], int step) {
#pragma unroll
    for (int byte = 0; byte < 4; ++byte) {
      const Word term = signed_byte(a ^ mask_of_step(step), byte);
      for (int chain = 0; chain < chains; ++chain)
        asm volatile("mad.lo.s32 %0, %1, %2, %0;" : "+r"(x[chain]) : "r"(term), "r"(b[chain][byte]));
    }
    // Products that never changed could be taken out of the loop.
    if (step == steps - 1) a = ~a;
  }
  Word a;
  Word b[chains][4];
};

template <class Definition>
__global__ void __launch_bounds__(threads, 1) run_integer_chains(const PipeArguments arguments) {
  using Word = typename Definition::Word;
  const Word* own = static_cast<const Word*>(arguments.operands) + threadIdx.x;
  Word x[chains];
  for (int chain = 0; chain < chains; ++chain) x[chain] = own[chain * threads];
  Definition operands(own + chains * threads);
  if (flips_bit(arguments)) x[0] ^= 1;

  run_timed(arguments, [&] {
#pragma unroll 1
    for (int pass = arguments.passes; pass > 0; --pass) {
#pragma unroll
      for (int step = 0; step < steps; ++step) operands.step(x, step);
    }
    return sum_of_round(x);
  });
}

template <class Definition>
Pipe pipe(std::string_view name, Workload (*workload)(std::uint64_t seed)) {
  return {name,     run_integer_chains<Definition>,
          threads,  double{Definition::ops} * steps * chains * threads,
          workload, nullptr};
}

Pipe multiply64_pipe() {
  return pipe<Multiply<std::uint64_t>>("mad.lo.u64",
                                       [](std::uint64_t seed) { return multiply_workload(64, seed); });
}
Pipe multiply32_pipe() {
  return pipe<Multiply<std::uint32_t>>("mad.lo.u32",
                                       [](std::uint64_t seed) { return multiply_workload(32, seed); });
}
Pipe add64_pipe() {
  return pipe<AddInTurn<std::uint64_t>>("add.u64", [](std::uint64_t seed) { return add_workload(64, seed); });
}
Pipe add32_pipe() {
  return pipe<AddInTurn<std::uint32_t>>("add.u32", [](std::uint64_t seed) { return add_workload(32, seed); });
}
Pipe scalar_dot_pipe() { return pipe<ScalarDot>("prmt.mad.lo.s32", dot_workload); }

}  // namespace fleetpeak::kernels::integer
