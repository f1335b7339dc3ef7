// Hopper's tensor cores by wgmma: every dtype, dense and sparse, with A from registers and from shared
// memory.
#pragma once

#include "kernels/pipes/sm90_wgmma_ptx.cuh"
#include "kernels/screen/units/frame.cuh"

// clang-format off
#define FLEETPEAK_SCREEN_SUMS "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15}"
/// D = A × B, with A in registers, and then D += B' × B'' from shared memory. `sparsity` is the metadata and its
/// selector, and `scales` and `turns` are the immediates that the type has.
#define FLEETPEAK_SCREEN_WGMMA(instruction, sparsity, scales, turns_b, turns_both) \
  __device__ static void multiply(Word (&d)[16], const Word* a, const Wide (&tiles)[3], Word metadata) { \
    asm volatile("{ .reg .pred no, yes; setp.ne.b32 no, 0, 0; setp.eq.b32 yes, 0, 0; wgmma.fence.sync.aligned;" \
                 "wgmma.mma_async" instruction " " FLEETPEAK_SCREEN_SUMS ", {%16, %17, %18, %19}, %20, " \
                 sparsity "no" scales turns_b ";" \
                 "wgmma.mma_async" instruction " " FLEETPEAK_SCREEN_SUMS ", %21, %22, " \
                 sparsity "yes" scales turns_both ";" \
                 "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0; }" \
                 : FLEETPEAK_BIND_16(d, 0) \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(tiles[0]), "l"(tiles[1]), "l"(tiles[2]), \
                   "r"(metadata) \
                 : "memory"); \
  }
/// The dense unit of a dtype and its sparse one, whose products are twice as deep.
#define FLEETPEAK_SCREEN_DTYPE(Name, test, Format, columns, dense_depth, sparse_depth, types, ...) \
  struct Name##Unit : WarpgroupUnit<Name##Unit, Format, columns * dense_depth, false> { \
    static constexpr std::string_view name = test; \
    FLEETPEAK_SCREEN_WGMMA(".sync.aligned.m64n" #columns "k" #dense_depth types, "", __VA_ARGS__) \
  }; \
  struct Name##SparseUnit : WarpgroupUnit<Name##SparseUnit, Format, columns * sparse_depth, true> { \
    static constexpr std::string_view name = test "_sparse"; \
    FLEETPEAK_SCREEN_WGMMA(".sp.sync.aligned.m64n" #columns "k" #sparse_depth types, "%23, 0, ", __VA_ARGS__) \
  };
// clang-format on

namespace fleetpeak::kernels::screen {

/// Each warpgroup has a tile of 64 rows of 128 bytes, and renews a quarter of it in each round. `Format`
/// gives the operands' format, and `area` is the columns times the depth of a product.
template <class Definition, class Format, int area, bool sparse>
struct WarpgroupUnit : Format {
  static constexpr int rounds = 24;
  static constexpr bool sums_products = true;
  static constexpr unsigned warpgroup = 128;

  __device__ static uint4* tile() { return shared_chunks() + threadIdx.x / warpgroup * 4 * warpgroup; }
  __device__ static void sync_group() {
    asm volatile("bar.sync %0, %1;" ::"r"(2 + threadIdx.x / warpgroup), "n"(warpgroup) : "memory");
  }

  /// Which two of every four operands of A are not zero. Only these six choices are allowed, and for TF32
  /// only the first or the last two.
  __device__ static Word metadata(Word bits, unsigned round) {
    const bool in_pairs = Format::format(0).bits == 32 || round % 2 == 0;
    return in_pairs ? 0x44444444 | (bits & 0x22222222) * 5 : 0x88888888 | (bits & 0x55555555);
  }

  template <class Lane>
  __device__ void begin(Lane& lane) {
    for (unsigned quarter = 0; quarter < 4; ++quarter)
      tile()[quarter * warpgroup + threadIdx.x % warpgroup] = lane.chunk(1);
    sync_group();
  }

  template <class Lane>
  __device__ void round(Lane& lane) {
    tile()[lane.round % 4 * warpgroup + threadIdx.x % warpgroup] = lane.chunk(1);
    publish_shared();
    sync_group();
    // A slice of a row is 32 bytes, which is 2 in a descriptor. A sparse product takes two slices of B.
    const auto slice = [&](unsigned which, bool is_double) {
      return describe_tile(tile()) + (is_double ? which % 2 * 4 : which % 4 * 2);
    };
    const Wide tiles[] = {slice(lane.round, sparse), slice(lane.round + 2, false),
                          slice(lane.round + 1, sparse)};
    Word d[16] = {};
    Definition::multiply(d, lane.x, tiles, metadata(lane.state[0], lane.round));
    lane.check_product(d, 2 * 2 * 64 * area / warpgroup / 16, lane.x[0], lane.x[4]);
    sync_group();
  }
};

using Tf32Operands = UnitOf<32, 8, 10>;
using Fp16Operands = UnitOf<16, 5, 10>;
using Bf16Operands = UnitOf<16, 8, 7>;
using Fp8Operands = UnitOf<8, 4, 3>;
using Int8Operands = UnitOf<8, 0, 0>;

FLEETPEAK_SCREEN_DTYPE(TensorTf32, "tensor_tf32", Tf32Operands, 32, 8, 16, ".f32.tf32.tf32", ", 1, -1", "",
                       "")
FLEETPEAK_SCREEN_DTYPE(TensorFp16, "tensor_fp16", Fp16Operands, 32, 16, 32, ".f32.f16.f16", ", 1, -1", ", 0",
                       ", 0, 0")
FLEETPEAK_SCREEN_DTYPE(TensorAcc16, "tensor_fp16_acc16", Fp16Operands, 64, 16, 32, ".f16.f16.f16", ", 1, 1",
                       ", 0", ", 0, 0")
FLEETPEAK_SCREEN_DTYPE(TensorBf16, "tensor_bf16", Bf16Operands, 32, 16, 32, ".f32.bf16.bf16", ", -1, 1",
                       ", 0", ", 0, 0")
FLEETPEAK_SCREEN_DTYPE(TensorFp8, "tensor_fp8", Fp8Operands, 32, 32, 64, ".f32.e4m3.e5m2", ", 1, 1", "", "")
FLEETPEAK_SCREEN_DTYPE(TensorInt8, "tensor_int8", Int8Operands, 32, 32, 64, ".s32.s8.s8", "", "", "")

}  // namespace fleetpeak::kernels::screen
