#include "kernels/harness/timed_block.cuh"
#include "kernels/roofline/intensity_kernel.h"

namespace fleetpeak::kernels::intensity {

struct FmaPass {
  static constexpr int sums = fma_sums;
  static constexpr std::uint32_t top_mantissa_bit = 1U << 22;
  __device__ static void add(float (&x)[sums], const uint4 (&chunk)[chunks],
                             const std::uint32_t (&/*b*/)[2]) {
#pragma unroll
    for (int i = 0; i < chunks; ++i) {
      const std::uint32_t words[] = {chunk[i].x, chunk[i].y, chunk[i].z, chunk[i].w};
#pragma unroll
      for (int word = 0; word < 4; ++word) {
        float& sum = x[(4 * i + word) % sums];
        sum = fmaf(__uint_as_float(words[word]), fma_factor, sum);
      }
    }
  }
};

struct MmaPass {
  static constexpr int sums = mma_sums;
  static constexpr std::uint32_t top_mantissa_bit = 1U << 9;

  /// A chunk is a thread's part of 16 × 16 halves. Turing takes 16 × 8 at a time.
  __device__ static void multiply_add([[maybe_unused]] float* d, [[maybe_unused]] uint4 a,
                                      [[maybe_unused]] const std::uint32_t (&b)[2]) {
#if __CUDA_ARCH__ >= 800
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b[0]), "r"(b[1]));
#elif __CUDA_ARCH__ >= 750
    for (int half = 0; half < 2; ++half) {
      asm volatile(
          "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, "
          "%3};"
          : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
          : "r"(half == 0 ? a.x : a.z), "r"(half == 0 ? a.y : a.w), "r"(b[half]));
    }
#else
    __trap();
#endif
  }

  __device__ static void add(float (&x)[sums], const uint4 (&chunk)[chunks], const std::uint32_t (&b)[2]) {
#pragma unroll
    for (int i = 0; i < chunks; ++i) multiply_add(&x[4 * i % sums], chunk[i], b);
  }
};

template <class Pass>
__global__ void __launch_bounds__(threads) load_and_reuse(const Arguments arguments) {
  const uint4* own =
      static_cast<const uint4*>(arguments.tiles) + std::size_t{blockIdx.x} * chunks * threads + threadIdx.x;
  uint4 chunk[chunks];
#pragma unroll
  for (int i = 0; i < chunks; ++i) chunk[i] = __ldcg(own + i * threads);
  const std::uint64_t expected = arguments.answers[blockIdx.x % period];
  if (threadIdx.x == 0 && sm_id() == arguments.flip_bit_on_sm) chunk[0].x ^= Pass::top_mantissa_bit;
  const std::uint32_t b[] = {arguments.factors[threadIdx.x % 32 * 2],
                             arguments.factors[threadIdx.x % 32 * 2 + 1]};

  float x[Pass::sums];
  for (float& sum : x) sum = first_sum;
#pragma unroll 4
  for (int pass = 0; pass < arguments.passes; ++pass) Pass::add(x, chunk, b);

  std::uint32_t checksum = 0;
  for (const float sum : x) checksum = add_word(checksum, __float_as_uint(sum));
  const std::uint64_t answer = block_sum(share_of_answer(checksum, threadIdx.x));
  if (threadIdx.x != 0) return;
  if (answer == expected) {
    atomicAdd(&arguments.record->right_tiles, 1);
  } else if (const int sm = sm_id(); sm < most_sms) {
    atomicOr(&arguments.record->wrong_sms[sm / 32], 1U << sm % 32);
  }
}

void (*kernel(Unit unit))(Arguments) {
  return unit == Unit::fma ? load_and_reuse<FmaPass> : load_and_reuse<MmaPass>;
}

}  // namespace fleetpeak::kernels::intensity
