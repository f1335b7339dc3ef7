// Hopper's tensor cores by wgmma, dense and sparse.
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
/// Whatever its type, one instruction takes 32 bytes of each row, but 64 of B if A is sparse.
constexpr int slice_bytes = 32;
constexpr int slices = tensor::row_bytes / slice_bytes;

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

struct SparseTf32 {
  static constexpr std::string_view name = "wgmma.sp.m64n256k16.tf32";
  static constexpr tensor::Problem problem = tensor::sparse(TensorTf32::problem);
  FLEETPEAK_SPARSE_WGMMA_32_BIT_SUMS("m64n256k16.f32.tf32.tf32", ", 1, 1")
};

struct SparseFp16 {
  static constexpr std::string_view name = "wgmma.sp.m64n256k32.f16";
  static constexpr tensor::Problem problem = tensor::sparse(TensorFp16::problem);
  FLEETPEAK_SPARSE_WGMMA_32_BIT_SUMS("m64n256k32.f32.f16.f16", ", 1, 1, 0")
};

struct SparseFp16Acc16 {
  static constexpr std::string_view name = "wgmma.sp.m64n256k32.f16.acc16";
  static constexpr tensor::Problem problem = tensor::sparse(TensorFp16Acc16::problem);
  FLEETPEAK_SPARSE_WGMMA_16_BIT_SUMS("m64n256k32.f16.f16.f16", ", 1, 1, 0")
};

struct SparseBf16 {
  static constexpr std::string_view name = "wgmma.sp.m64n256k32.bf16";
  static constexpr tensor::Problem problem = tensor::sparse(TensorBf16::problem);
  FLEETPEAK_SPARSE_WGMMA_32_BIT_SUMS("m64n256k32.f32.bf16.bf16", ", 1, 1, 0")
};

struct SparseFp8 {
  static constexpr std::string_view name = "wgmma.sp.m64n256k64.e4m3";
  static constexpr tensor::Problem problem = tensor::sparse(TensorFp8::problem);
  FLEETPEAK_SPARSE_WGMMA_32_BIT_SUMS("m64n256k64.f32.e4m3.e4m3", ", 1, 1")
};

struct SparseInt8 {
  static constexpr std::string_view name = "wgmma.sp.m64n256k64.s8";
  static constexpr tensor::Problem problem = tensor::sparse(TensorInt8::problem);
  FLEETPEAK_SPARSE_WGMMA_32_BIT_SUMS("m64n256k64.s32.s8.s8", "")
};

/// Runs the passes. `multiply(d)` starts the instructions of one, and `unflip()` takes back a flipped bit.
template <int words, class Multiply, class Unflip>
__device__ __forceinline__ std::uint64_t take_turns(int passes, Multiply multiply, Unflip unflip) {
  std::uint32_t d[words] = {};
  std::uint64_t checksum = 0;
  const unsigned group = threadIdx.x / warpgroup;
  if (group == 1) give_turn<threads>(0);
#pragma unroll 1
  for (int pass = passes; pass > 0; --pass) {
    await_turn<threads>(group);
    begin_group();
    multiply(d);
    commit_group();
    if (group == 0 || pass > 1) give_turn<threads>(1 - group);
    wait_for(d);
    checksum = fold_narrowly(checksum, sum_of_round(d));
    unflip();
  }
  return checksum;
}

template <class Definition, int repeats, std::uint32_t lowest_bit>
__global__ void __launch_bounds__(threads, 1) run_tiles(const PipeArguments arguments) {
  const SharedTiles tiles = load_tiles<rows, columns, threads>(arguments, lowest_bit);

  run_timed(arguments, [&] {
    const std::uint64_t a = describe_tile(tiles.a);
    const std::uint64_t b = describe_tile(tiles.b);
    std::uint64_t opening_a = describe_tile(tiles.first_a);
    const auto multiply = [&](auto& d) {
#pragma unroll
      for (int i = 0; i < repeats * slices; ++i) {
        const int offset = i % slices * slice_bytes / 16;
        Definition::multiply(d, i == 0 ? opening_a : a + offset, b + offset, i != 0);
      }
    };
    return take_turns<Definition::words>(arguments.passes, multiply, [&] { opening_a = a; });
  });
}

/// A thread's part of a slice of A: two words of each of two rows, which alternate.
__device__ inline uint4 load_fragment(const void* operands, int slice) {
  constexpr int row_words = tensor::row_bytes / 4;
  const unsigned lane = threadIdx.x % 32;
  const unsigned row = threadIdx.x % warpgroup / 32 * 16 + lane / 4;
  const std::uint32_t* const own =
      static_cast<const std::uint32_t*>(operands) + row * row_words + slice * slice_bytes / 4 + lane % 4;
  return {own[0], own[8 * row_words], own[4], own[8 * row_words + 4]};
}

/// B alone takes all the bandwidth of shared memory, 128 bytes a clock, so A is in registers.
template <class Definition, int repeats, std::uint32_t lowest_bit, std::uint32_t metadata>
__global__ void __launch_bounds__(threads, 1) run_sparse_tiles(const PipeArguments arguments) {
  const SharedTiles tiles = load_tiles<rows, 2 * columns, threads>(arguments, 0);
  uint4 a[slices];
#pragma unroll
  for (int slice = 0; slice < slices; ++slice) a[slice] = load_fragment(arguments.operands, slice);
  const std::uint32_t right = a[0].x;
  if (flips_bit(arguments)) a[0].x ^= lowest_bit;
  // A constant would get a register of its own for each instruction, and be set anew in each pass.
  const std::uint32_t own_metadata = metadata | hidden_zero(static_cast<int>(threadIdx.x));

  run_timed(arguments, [&] {
    const std::uint64_t b = describe_tile(tiles.b);
    const auto multiply = [&](auto& d) {
#pragma unroll
      for (int i = 0; i < repeats * slices; ++i) {
        // The second halves of B's rows are a tile of their own.
        const int byte = i % slices * 2 * slice_bytes;
        const int offset = byte / tensor::row_bytes * columns * tensor::row_bytes + byte % tensor::row_bytes;
        Definition::multiply(d, a[i % slices], b + offset / 16, own_metadata, i != 0);
      }
    };
    return take_turns<Definition::words>(arguments.passes, multiply, [&] { a[0].x = right; });
  });
}

template <class Definition>
Pipe pipe() {
  constexpr tensor::Problem problem = Definition::problem;
  if constexpr (problem.is_sparse) {
    return tensor_pipe<Definition>(run_sparse_tiles<Definition, problem.repeats, problem.lowest_bit(),
                                                    tensor::sparsity_metadata(problem.operand)>);
  } else {
    return tensor_pipe<Definition>(run_tiles<Definition, problem.repeats, problem.lowest_bit()>);
  }
}

}  // namespace wgmma

std::vector<Pipe> sm90_wgmma_pipes() {
  using namespace wgmma;
  return {
      pipe<TensorTf32>(), pipe<TensorFp16>(), pipe<TensorFp16Acc16>(),
      pipe<TensorBf16>(), pipe<TensorFp8>(),  pipe<TensorInt8>(),
#ifdef FLEETPEAK_HAS_SPARSE_WGMMA
      pipe<SparseTf32>(), pipe<SparseFp16>(), pipe<SparseFp16Acc16>(),
      pipe<SparseBf16>(), pipe<SparseFp8>(),  pipe<SparseInt8>(),
#endif
  };
}

}  // namespace fleetpeak::kernels
