#include "kernels/harness/streaming.h"
#include "kernels/harness/timed_block.cuh"

namespace fleetpeak::kernels {
namespace streaming {

__device__ inline std::size_t first_index() { return std::size_t{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ inline std::size_t grid_threads() { return std::size_t{gridDim.x} * blockDim.x; }

__global__ void fill_with_random(const FillArguments arguments) {
#pragma unroll 1
  for (std::size_t i = first_index(); i < arguments.count; i += grid_threads())
    arguments.words[i] = (mix(pattern_word(i, arguments.seed)) & arguments.random_bits) | arguments.set_bits;
}

__global__ void compare_and_poison(const CompareArguments arguments) {
  std::uint64_t equal_words = 0;
  unsigned long long not_first_wrong = 0;
#pragma unroll 1
  for (std::size_t i = first_index(); i < arguments.count; i += grid_threads()) {
    const std::uint64_t expected = arguments.expected[i];
    if (arguments.found[i] == expected) {
      ++equal_words;
    } else if (not_first_wrong == 0) {
      not_first_wrong = ~i;
    }
    arguments.found[i] = ~expected;
  }
  if (not_first_wrong != 0) atomicMax(&arguments.comparison->not_first_wrong_word, not_first_wrong);
  equal_words = block_sum(equal_words);
  if (threadIdx.x == 0) atomicAdd(&arguments.comparison->equal_words, equal_words);
}

}  // namespace streaming

void (*fill_kernel())(FillArguments) { return streaming::fill_with_random; }
void (*compare_kernel())(CompareArguments) { return streaming::compare_and_poison; }

}  // namespace fleetpeak::kernels
