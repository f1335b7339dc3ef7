// Volta's tensor cores. One instruction is four products of 8 × 8 × 4, each on eight lanes of the warp.
#include "kernels/harness/timed_block.cuh"
#include "kernels/pipes/families.h"

namespace fleetpeak::kernels {
namespace volta {

using Word = std::uint32_t;
constexpr int threads = 512;
constexpr int rows = 32;
constexpr int repeats = 16;

struct VoltaFp16 {
  static constexpr std::string_view name = "mma.m8n8k4.f16";
  static constexpr tensor::Problem problem{
      formats::f16, formats::f32, 11, 22, rows, 8, repeats, threads, tensor::Layout::quad_pairs};
  static constexpr int d_words = 8;
  __device__ static void multiply_add(Word* d, const Word* a, const Word* b) {
    asm volatile(
        "mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f32 {%0, %1, %2, %3, %4, %5, %6, %7}, {%8, %9}, "
        "{%10, %11}, {%0, %1, %2, %3, %4, %5, %6, %7};"
        : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3]), "+r"(d[4]), "+r"(d[5]), "+r"(d[6]), "+r"(d[7])
        : "r"(a[0]), "r"(a[1]), "r"(b[0]), "r"(b[1]));
  }
};

struct VoltaFp16Acc16 {
  static constexpr std::string_view name = "mma.m8n8k4.f16.acc16";
  static constexpr tensor::Problem problem{
      formats::f16, formats::f16, 5, 10, rows, 8, repeats, threads, tensor::Layout::whole_rows};
  static constexpr int d_words = 4;
  __device__ static void multiply_add(Word* d, const Word* a, const Word* b) {
    asm volatile(
        "mma.sync.aligned.m8n8k4.row.col.f16.f16.f16.f16 {%0, %1, %2, %3}, {%4, %5}, {%6, %7}, {%0, %1, %2, "
        "%3};"
        : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])
        : "r"(a[0]), "r"(a[1]), "r"(b[0]), "r"(b[1]));
  }
};

template <class Definition, Word lowest_bit>
__global__ void __launch_bounds__(threads, 1) run_quad_pairs(const PipeArguments arguments) {
  constexpr int row_words = tensor::row_bytes / sizeof(Word);
  const unsigned lane = threadIdx.x % 32;
  // Each lane brings a row of A of its own. The four products share B.
  const Word* const own_a = static_cast<const Word*>(arguments.operands) + lane * row_words;
  const Word* const own_b =
      static_cast<const Word*>(arguments.operands) + (rows + lane % 4 + lane / 16 * 4) * row_words;
  Word a[row_words];
  Word b[row_words];
#pragma unroll
  for (int i = 0; i < row_words; ++i) {
    a[i] = own_a[i];
    b[i] = own_b[i];
  }
  const Word right = a[0];
  if (flips_bit(arguments)) a[0] ^= lowest_bit;

  run_timed(arguments, [&] {
    std::uint64_t checksum = 0;
#pragma unroll 1
    for (int pass = arguments.passes; pass > 0; --pass) {
      Word d[Definition::d_words];
#pragma unroll
      for (Word& sum : d) sum = hidden_zero(pass);
#pragma unroll
      for (int step = 0; step < repeats * row_words; step += 2)
        Definition::multiply_add(d, &a[step % row_words], &b[step % row_words]);
      checksum = fold(checksum, sum_of_round(d));
      a[0] = right;
    }
    return checksum;
  });
}

template <class Definition>
Pipe pipe() {
  return tensor_pipe<Definition>(run_quad_pairs<Definition, Definition::problem.lowest_bit()>);
}

}  // namespace volta

std::vector<Pipe> sm70_mma_pipes() {
  return {volta::pipe<volta::VoltaFp16>(), volta::pipe<volta::VoltaFp16Acc16>()};
}

}  // namespace fleetpeak::kernels
