#include "kernels/harness/timed_block.cuh"
#include "kernels/links/payload.h"

namespace fleetpeak::kernels {
namespace collective {

/// Calls `visit` with this thread's places in the buffer, and the word that belongs at each.
template <class Visit>
__device__ void for_each_word(const PayloadArguments& arguments, bool of_input, Visit visit) {
  const Payload& payload = arguments.payload;
  const std::size_t chunk = blockIdx.x / arguments.blocks_per_chunk;
  const std::uint64_t key = payload.key(chunk, of_input);
  const std::size_t stride = std::size_t{arguments.blocks_per_chunk} * blockDim.x;
#pragma unroll 4
  for (std::size_t i = std::size_t{blockIdx.x % arguments.blocks_per_chunk} * blockDim.x + threadIdx.x;
       i < payload.chunk_words; i += stride) {
    const std::uint32_t word = payload.word(key, i, of_input);
    visit(chunk * payload.chunk_words + i, payload.sums() ? __float_as_uint(static_cast<float>(word)) : word);
  }
}

__global__ void fill_payload(const PayloadArguments arguments) {
  // The lowest bit of the exponent, so that no sum can round it away.
  const std::uint32_t flipped = arguments.flip_bit ? 1U << 23 : 0;
  for_each_word(arguments, true, [&](std::size_t place, std::uint32_t word) {
    arguments.words[place] = place == 0 ? word ^ flipped : word;
  });
}

__global__ void check_payload(const PayloadArguments arguments) {
  std::uint64_t right_words = 0;
  unsigned long long not_first_wrong = 0;
  for_each_word(arguments, false, [&](std::size_t place, std::uint32_t word) {
    if (arguments.words[place] == word) {
      ++right_words;
    } else if (not_first_wrong == 0) {
      not_first_wrong = ~place;
    }
  });
  if (not_first_wrong != 0) atomicMax(&arguments.check->not_first_wrong_word, not_first_wrong);
  right_words = block_sum(right_words);
  if (threadIdx.x == 0) atomicAdd(&arguments.check->right_words, right_words);
}

}  // namespace collective

void (*fill_payload_kernel())(PayloadArguments) { return collective::fill_payload; }
void (*check_payload_kernel())(PayloadArguments) { return collective::check_payload; }

}  // namespace fleetpeak::kernels
