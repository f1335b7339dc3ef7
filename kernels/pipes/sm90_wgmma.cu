// Hopper's tensor cores by wgmma, with both operands in shared memory.
#include "kernels/harness/timed_block.cuh"
#include "kernels/pipes/families.h"
#include "kernels/pipes/sm90_wgmma_ptx.cuh"

namespace fleetpeak::kernels {
namespace wgmma {

constexpr int warpgroup = 128;
/// Two warpgroups take turns: while one folds its sums into the checksum, the other keeps the tensor cores
/// busy.
constexpr int threads = 2 * warpgroup;
constexpr int rows = 64;
constexpr int columns = 256;
constexpr int repeats = 8;
/// Whatever its type, one instruction takes 32 bytes of each row.
constexpr int slice_bytes = 32;

constexpr tensor::Problem tile_of(NumberFormat operand, NumberFormat sum, int operand_bits, int exact_bits) {
  return {operand, sum, operand_bits, exact_bits, rows, columns, repeats, threads};
}

struct TensorTf32 {
  static constexpr std::string_view name = "wgmma.m64n256k8.tf32";
  static constexpr tensor::Problem problem = tile_of(formats::tf32, formats::f32, 11, 23);
  FLEETPEAK_WGMMA_32_BIT_SUMS("m64n256k8.f32.tf32.tf32", ", 1, 1")
};

struct TensorFp16 {
  static constexpr std::string_view name = "wgmma.m64n256k16.f16";
  static constexpr tensor::Problem problem = tile_of(formats::f16, formats::f32, 11, 23);
  FLEETPEAK_WGMMA_32_BIT_SUMS("m64n256k16.f32.f16.f16", ", 1, 1, 0, 0")
};

struct TensorFp16Acc16 {
  static constexpr std::string_view name = "wgmma.m64n256k16.f16.acc16";
  static constexpr tensor::Problem problem = tile_of(formats::f16, formats::f16, 11, 11);
  FLEETPEAK_WGMMA_16_BIT_SUMS("m64n256k16.f16.f16.f16", ", 1, 1, 0, 0")
};

struct TensorBf16 {
  static constexpr std::string_view name = "wgmma.m64n256k16.bf16";
  static constexpr tensor::Problem problem = tile_of(formats::bf16, formats::f32, 8, 23);
  FLEETPEAK_WGMMA_32_BIT_SUMS("m64n256k16.f32.bf16.bf16", ", 1, 1, 0, 0")
};

struct TensorFp8 {
  static constexpr std::string_view name = "wgmma.m64n256k32.e4m3";
  // The sums are FP32 in name, but Hopper keeps only about 14 bits of them.
  static constexpr tensor::Problem problem = tile_of(formats::e4m3, formats::f32, 4, 13);
  FLEETPEAK_WGMMA_32_BIT_SUMS("m64n256k32.f32.e4m3.e4m3", ", 1, 1")
};

struct TensorInt8 {
  static constexpr std::string_view name = "wgmma.m64n256k32.s8";
  static constexpr tensor::Problem problem = tile_of(formats::s8, formats::s32, 7, 30);
  FLEETPEAK_WGMMA_32_BIT_SUMS("m64n256k32.s32.s8.s8", "")
};

template <class Definition, std::uint32_t lowest_bit>
__global__ void __launch_bounds__(threads, 1) run_tiles(const PipeArguments arguments) {
  constexpr int slices = tensor::row_bytes / slice_bytes;
  const SharedTiles tiles = load_tiles<rows, columns, threads>(arguments, lowest_bit);

  run_timed(arguments, [&] {
    const std::uint64_t a = describe_tile(tiles.a);
    const std::uint64_t b = describe_tile(tiles.b);
    std::uint64_t opening_a = describe_tile(tiles.first_a);
    std::uint32_t d[Definition::words] = {};
    std::uint64_t checksum = 0;
    const unsigned group = threadIdx.x / warpgroup;
    if (group == 1) give_turn<threads>(0);
#pragma unroll 1
    for (int pass = arguments.passes; pass > 0; --pass) {
      await_turn<threads>(group);
      begin_group();
#pragma unroll
      for (int i = 0; i < repeats * slices; ++i) {
        const int offset = i % slices * slice_bytes / 16;
        Definition::multiply(d, i == 0 ? opening_a : a + offset, b + offset, i != 0);
      }
      commit_group();
      if (group == 0 || pass > 1) give_turn<threads>(1 - group);
      wait_for(d);
      checksum = fold(checksum, sum_of_round(d));
      opening_a = a;
    }
    return checksum;
  });
}

template <class Definition>
Pipe pipe() {
  return tensor_pipe<Definition>(run_tiles<Definition, Definition::problem.lowest_bit()>);
}

}  // namespace wgmma

std::vector<Pipe> sm90_wgmma_pipes() {
  using namespace wgmma;
  return {pipe<TensorTf32>(), pipe<TensorFp16>(), pipe<TensorFp16Acc16>(),
          pipe<TensorBf16>(), pipe<TensorFp8>(),  pipe<TensorInt8>()};
}

}  // namespace fleetpeak::kernels
