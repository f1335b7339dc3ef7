// The load beside a unit that brings the card to its power limit, and so lowers its voltage.
#pragma once

#include "kernels/screen/units/lane.cuh"

namespace fleetpeak::kernels::screen {

/// A warp for each of an SM's tensor cores.
constexpr unsigned heater_threads = 128;

__device__ inline Word next_number(Word& bits, OperandMask mask) {
  bits = stirred(bits, bits);
  return (bits & static_cast<Word>(mask.keep)) | static_cast<Word>(mask.set);
}

/// For a whole warp.
__device__ inline bool is_working(unsigned* working) {
  return __any_sync(~0U, threadIdx.x % 32 == 0 && atomicOr(working, 0) != 0);
}

/// Multiplies random numbers until `*working` is 0. How long that takes differs between SMs, so nothing that
/// it computes can be compared.
__device__ inline void heat_by_mma_sync(Wide seed, unsigned* working) {
  constexpr int words = 12;
  constexpr int tiles = 6;
  constexpr OperandMask mask = ordinary_operands({16, 5, 10});
  Word operands[words];
  Word bits = static_cast<Word>(seed);
#pragma unroll
  for (Word& operand : operands) operand = next_number(bits, mask);
  Word sums[tiles][4] = {};
  do {
#pragma unroll
    for (int step = 0; step < 8 * tiles; ++step) {
      Word* const d = sums[step % tiles];
      const Word* const a = &operands[step % 2 * 4];
      const Word* const b = &operands[8 + (step + step / tiles) % 2 * 2];
#if __CUDA_ARCH__ >= 800
      asm volatile(
          "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
          "{%0, %1, %2, %3};"
          : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])
          : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
#else
#pragma unroll
      for (int i = 0; i < 4; ++i)
        asm volatile("fma.rn.f32 %0, %1, %2, %0;" : "+r"(d[i]) : "r"(a[i]), "r"(b[0]));
#endif
    }
  } while (is_working(working));
  // The assembler would drop products that nothing reads. The flag has served by now.
  Word all = 0;
#pragma unroll
  for (const auto& tile : sums) all ^= tile[0] ^ tile[1] ^ tile[2] ^ tile[3];
  atomicAnd(working, all);
}

}  // namespace fleetpeak::kernels::screen
