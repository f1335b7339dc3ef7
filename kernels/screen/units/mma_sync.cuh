// The tensor cores by way of mma.sync, which attention kernels and older libraries use on every chip.
#pragma once

#include "kernels/screen/units/frame.cuh"

// D = A × B + C, with C from the operands too.
// clang-format off
#define FLEETPEAK_SCREEN_MMA(instruction, depth) { \
    Word d[4] = {x[2], x[5], x[0], x[7]}; \
    asm volatile("mma.sync.aligned." instruction " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
                 : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3]) \
                 : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(x[4]), "r"(x[5])); \
    lane.check_product(d, 2 * depth, x[0], x[4]); \
  }
// clang-format on

namespace fleetpeak::kernels::screen {

struct MmaSyncUnit : UnitDefaults {
  static constexpr std::string_view name = "mma_sync";
  static constexpr int rounds = 32;
  static constexpr bool sums_products = true;
  /// Its close numbers are close in FP16 and TF32 too.
  __device__ static NumberFormat format(unsigned which) {
    return which % 4 == 0 ? NumberFormat{16, 5, 10} : NumberFormat{16, 8, 7};
  }
  template <class Lane>
  __device__ void round(Lane& lane) {
    const Word* const x = lane.x;
    FLEETPEAK_SCREEN_MMA("m16n8k16.row.col.f32.f16.f16.f32", 16)
    FLEETPEAK_SCREEN_MMA("m16n8k16.row.col.f32.bf16.bf16.f32", 16)
    FLEETPEAK_SCREEN_MMA("m16n8k8.row.col.f32.tf32.tf32.f32", 8)
    FLEETPEAK_SCREEN_MMA("m16n8k32.row.col.s32.s8.s8.s32", 32)
    FLEETPEAK_SCREEN_MMA("m16n8k32.row.col.satfinite.s32.u8.s8.s32", 32)
    Word halves[2] = {x[0], x[1]};
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %3, %4, %5}, {%6, %7}, {%0, %1};"
        : "+r"(halves[0]), "+r"(halves[1])
        : "r"(x[4]), "r"(x[5]), "r"(x[6]), "r"(x[7]), "r"(x[2]), "r"(x[3]));
    lane.check_product(halves, 4 * 16, x[4], x[2]);
  }
};

/// The shape of 9.0, which takes more operands than a round has: each serves several times.
struct TensorFp64Unit : UnitOf<64, 11, 52> {
  static constexpr std::string_view name = "tensor_fp64";
  static constexpr int rounds = 16;
  static constexpr unsigned needs = fp64_pipe;
  static constexpr bool sums_products = true;
  template <class Lane>
  __device__ void round(Lane& lane) {
    Wide x[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) x[i] = Wide{lane.x[2 * i + 1]} << 32 | lane.x[2 * i];
    Wide d[4] = {x[3], x[2], x[1], x[0]};
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7, %5, %6, %7, "
        "%4}, "
        "{%7, %4, %4, %6}, {%0, %1, %2, %3};"
        : "+l"(d[0]), "+l"(d[1]), "+l"(d[2]), "+l"(d[3])
        : "l"(x[0]), "l"(x[1]), "l"(x[2]), "l"(x[3]));
    lane.check_product(d, 2 * 16, x[0], x[3]);
  }
};

}  // namespace fleetpeak::kernels::screen
