#include "kernels/roofline/intensity_workload.h"

#include <bit>

#include "kernels/harness/workload.h"
#include "kernels/runtime/number_format.h"

namespace fleetpeak::kernels::intensity {
namespace {

std::vector<int> signed_numbers(std::size_t count, int largest, Random& random) {
  std::vector<int> numbers(count);
  for (int& number : numbers)
    number = static_cast<int>(random.between(1, largest)) * (random.coin() ? 1 : -1);
  return numbers;
}

std::vector<std::uint8_t> encoded(const std::vector<int>& numbers, NumberFormat format) {
  Workload bytes;
  for (const int number : numbers) bytes.append(encode_whole(format, number), format.bits);
  return bytes.operands;
}

/// Of a thread's chunk within the period.
int chunk_index(int tile, int chunk, int thread) { return (tile * chunks + chunk) * threads + thread; }

/// Element `element` of a thread's part of one m16n8k16 product. Four lanes hold each row of A and each
/// column of B; a lane's words of A are (row, first 8 terms), (row + 8, first), (row, last 8) and (row + 8,
/// last).
int mma_element(const std::vector<int>& a, const std::vector<int>& b, int tile, int chunk, int thread,
                int element) {
  const int column = thread % 4 * 2 + element % 2;
  int sum = 0;
  for (int lane = 0; lane < 4; ++lane) {
    const int* halves = &a[8 * chunk_index(tile, chunk, thread / 4 * 4 + lane) + element / 2 * 2];
    for (int term = 0; term < 4; ++term)
      sum += halves[term / 2 * 4 + term % 2] * b[(column * 4 + lane) * 4 + term];
  }
  return sum;
}

}  // namespace

Operands make_operands(Unit unit, std::uint64_t seed) {
  constexpr int largest_float = 255;
  constexpr int largest_half = 63;
  constexpr int largest_factor = 3;
  // With the half that they start from, the sums must fit the 23 bits that tensor cores keep.
  static_assert(most_passes * (4 * chunks / fma_sums) * largest_float * static_cast<int>(fma_factor) <
                1 << 22);
  static_assert(most_passes * (4 * chunks / mma_sums) * 16 * largest_half * largest_factor < 1 << 22);

  const bool fma = unit == Unit::fma;
  const NumberFormat format = fma ? formats::f32 : formats::f16;
  const int sums = fma ? fma_sums : mma_sums;
  Random random(seed);
  const std::vector<int> a =
      signed_numbers(period * tile_bytes * 8 / format.bits, fma ? largest_float : largest_half, random);
  const std::vector<int> b = signed_numbers(16 * 8, largest_factor, random);

  Operands operands{.tiles = encoded(a, format), .gains = std::vector<int>(period * threads * sums)};
  for (std::size_t i = 0; i < b.size(); i += 2) {
    operands.factors.push_back(static_cast<std::uint32_t>(encode_whole(formats::f16, b[i]) |
                                                          encode_whole(formats::f16, b[i + 1]) << 16));
  }
  for (int tile = 0; tile < period; ++tile) {
    for (int thread = 0; thread < threads; ++thread) {
      for (int i = 0; i < 4 * chunks; ++i) {
        operands.gains[(tile * threads + thread) * sums + i % sums] +=
            fma ? a[4 * chunk_index(tile, i / 4, thread) + i % 4] * static_cast<int>(fma_factor)
                : mma_element(a, b, tile, i / 4, thread, i % 4);
      }
    }
  }
  return operands;
}

std::vector<std::uint64_t> answers(const Operands& operands, int passes) {
  const std::size_t sums = operands.gains.size() / period / threads;
  std::vector<std::uint64_t> result(period);
  for (int thread = 0; thread < period * threads; ++thread) {
    std::uint32_t checksum = 0;
    for (std::size_t i = 0; i < sums; ++i) {
      const float sum = first_sum + static_cast<float>(operands.gains[thread * sums + i] * passes);
      checksum = add_word(checksum, std::bit_cast<std::uint32_t>(sum));
    }
    result[thread / threads] += share_of_answer(checksum, thread % threads);
  }
  return result;
}

}  // namespace fleetpeak::kernels::intensity
