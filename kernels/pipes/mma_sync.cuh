// The loop of every mma.sync kernel from Turing on, with both operands in registers.
#pragma once

#include "kernels/harness/timed_block.cuh"
#include "kernels/pipes/families.h"

// Later chips are slow without ordered_metadata, which came with CUDA 12.5.
#if __CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ < 5
#define FLEETPEAK_MMA_SP "mma.sp.sync.aligned."
#else
#define FLEETPEAK_MMA_SP "mma.sp::ordered_metadata.sync.aligned."
#endif

// Each defines `multiply_add(d, a, b)`, which adds a product to a tile of 16 × 8 sums. It takes `b_words`
// words of B, and as many of each of the thread's two rows of A, which alternate in `a`. A sparse one takes
// twice as many of B.
// clang-format off
#define FLEETPEAK_MMA_16_ROWS(instruction) \
  static constexpr int b_words = 2; \
  __device__ static void multiply_add(Word* d, const Word* a, const Word* b) { \
    asm volatile("mma.sync.aligned." instruction " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, " \
                 "{%0, %1, %2, %3};" \
                 : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3]) \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1])); \
  }
#define FLEETPEAK_MMA_SPARSE(instruction) \
  static constexpr int b_words = 2; \
  static constexpr Word metadata = tensor::sparsity_metadata(problem.operand); \
  __device__ static void multiply_add(Word* d, const Word* a, const Word* b) { \
    asm volatile(FLEETPEAK_MMA_SP instruction " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9, %10, %11}, " \
                 "{%0, %1, %2, %3}, %12, 0;" \
                 : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3]) \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]), "r"(b[2]), "r"(b[3]), \
                   "r"(metadata)); \
  }
#define FLEETPEAK_MMA_8_ROWS_TWICE(instruction, constraint) \
  static constexpr int b_words = 1; \
  __device__ static void multiply_add(Word* d, const Word* a, const Word* b) { \
    asm volatile("mma.sync.aligned." instruction " {%0, %1}, {%4}, {%6}, {%0, %1};" \
                 "mma.sync.aligned." instruction " {%2, %3}, {%5}, {%6}, {%2, %3};" \
                 : "+" constraint(d[0]), "+" constraint(d[1]), "+" constraint(d[2]), "+" constraint(d[3]) \
                 : constraint(a[0]), constraint(a[1]), constraint(b[0])); \
  }
// clang-format on

namespace fleetpeak::kernels::mma {

/// Independent accumulators of 8 columns in each warp.
constexpr int tiles = 2;

/// The pipe stands still while sums are folded into the checksum, so `repeats` must make that rare.
constexpr tensor::Problem tile_of(NumberFormat operand, NumberFormat sum, int operand_bits, int exact_bits,
                                  int repeats = 32, int threads = 512) {
  return {operand, sum, operand_bits, exact_bits, 16, 8 * tiles, repeats, threads};
}

/// What a definition has unless it says otherwise.
struct Defaults {
  using Word = std::uint32_t;
  /// Some chips multiply from zero in another type and then add. The compiler would do that once for all
  /// repeats, if it could tell that the operands stay the same.
  static constexpr bool may_be_emulated = false;
};

template <class Definition, int threads, int repeats, int sum_bits, std::uint64_t lowest_bit, int b_parts>
__global__ void __launch_bounds__(threads, 1) run_fragments(const PipeArguments arguments) {
  using Word = typename Definition::Word;
  constexpr int row_words = tensor::row_bytes / sizeof(Word);
  // Four neighbouring lanes share a row.
  constexpr int own_words = row_words / 4;
  constexpr int d_words = 4 * sum_bits / 8 / sizeof(Word);
  const unsigned lane = threadIdx.x % 32;
  const Word* own = static_cast<const Word*>(arguments.operands) + lane / 4 * row_words + lane % 4;
  Word a[2 * own_words];
  Word b[tiles][b_parts * own_words];
#pragma unroll
  for (int i = 0; i < own_words; ++i) {
    a[2 * i] = own[i * 4];
    a[2 * i + 1] = own[8 * row_words + i * 4];
#pragma unroll
    for (int tile = 0; tile < b_parts * tiles; ++tile)
      b[tile % tiles][tile / tiles * own_words + i] = own[(16 + tile * 8) * row_words + i * 4];
  }
  // Only the first pass sees the flipped bit.
  const Word right = a[0];
  if (flips_bit(arguments)) a[0] ^= lowest_bit;

  run_timed(arguments, [&] {
    std::uint64_t checksum = 0;
#pragma unroll 1
    for (int pass = arguments.passes; pass > 0; --pass) {
      const Word zero = hidden_zero(pass);
      Word d[tiles * d_words];
#pragma unroll
      for (Word& sum : d) sum = zero;
#pragma unroll
      for (int step = 0; step < repeats * own_words; step += Definition::b_words) {
#pragma unroll
        for (int tile = 0; tile < tiles; ++tile) {
          Word* const slice = &b[tile][step % own_words * b_parts];
          Word* const sums = &d[tile * d_words];
          Definition::multiply_add(sums, &a[2 * (step % own_words)], slice);
          if constexpr (Definition::may_be_emulated) {
            static_assert(b_parts == 1);
            // From all four sums, or the compiler puts off adding the others until it runs out of registers.
            const Word all_sums = sums[0] | sums[1] | sums[2] | sums[3];
#pragma unroll
            for (int i = 0; i < Definition::b_words; ++i) slice[i] ^= all_sums & zero;
          }
        }
      }
      checksum = fold(checksum, sum_of_round(d));
      a[0] = right;
    }
    return checksum;
  });
}

template <class Definition>
Pipe pipe() {
  constexpr tensor::Problem problem = Definition::problem;
  return tensor_pipe<Definition>(
      run_fragments<Definition, problem.threads, problem.repeats, problem.accumulator.bits,
                    problem.lowest_bit(), problem.b_parts()>);
}

}  // namespace fleetpeak::kernels::mma
