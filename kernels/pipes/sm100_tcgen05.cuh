// Blackwell's tensor cores by tcgen05, with both operands in shared memory and the sums in tensor memory.
#pragma once

#include "kernels/pipes/families.h"
#include "kernels/pipes/sm100_tcgen05_ptx.cuh"
#include "kernels/pipes/sm_pair.cuh"
#include "kernels/pipes/warpgroup.cuh"

namespace fleetpeak::kernels::tcgen05 {

/// One for each lane of tensor memory, and for each thread of a warpgroup.
constexpr int rows = 128;
/// Two warpgroups take turns, each with an accumulator and a barrier of its own.
constexpr int threads = 2 * rows;
/// A turn lasts 6000 to 8000 cycles, which leaves the other group ample time to read its sums.
constexpr int products_in_turn = 64;

/// The instruction descriptor for dense operands with K along the rows. The codes are those of the kind.
constexpr std::uint32_t describe_product(unsigned operand_code, unsigned sum_code, int all_rows,
                                         int columns) {
  return sum_code << 4 | operand_code << 7 | operand_code << 10 | columns / 8 << 17 | all_rows / 16 << 24;
}

/// On a pair of SMs, each holds its own A, half the rows of B and the sums of its A with all of B. Here both
/// have the same A, and so give the same answer.
enum class Form { dense, sparse_on_pair, deep_on_pair };

template <Kind kind_, unsigned operand_code, unsigned sum_code, int columns_ = 256, Form form = Form::dense>
struct Shape {
  static constexpr Kind kind = kind_;
  static constexpr int columns = columns_;
  static constexpr int sms = form == Form::dense ? 1 : 2;
  static constexpr bool is_sparse = form == Form::sparse_on_pair;
  static constexpr bool is_deep = form == Form::deep_on_pair;
  /// What one instruction takes of each row of A, whatever its type.
  static constexpr int slice_bytes = is_deep ? 48 : 32;
  static constexpr int slices = tensor::row_bytes / slice_bytes;
  /// Block-scaled sums are always FP32, so they have no code. Bit 23 says that the scale factors are UE8M0.
  static constexpr std::uint32_t instruction = describe_product(operand_code, sum_code, sms* rows, columns) |
                                               (kind == Kind::mxf4 ? 1U << 23 : 0) |
                                               (is_sparse ? 1U << 2 : 0) | (is_deep ? 1U << 31 : 0);
  static constexpr tensor::Problem tile_of(NumberFormat operand, NumberFormat sum, int operand_bits,
                                           int exact_bits) {
    return {operand,
            sum,
            operand_bits,
            exact_bits,
            rows,
            columns,
            products_in_turn / slices,
            threads,
            tensor::Layout::whole_rows,
            is_sparse,
            slices * slice_bytes};
  }
};

struct BlackwellTf32 : Shape<Kind::tf32, 2, 1> {
  static constexpr std::string_view name = "tcgen05.m128n256k8.tf32";
  static constexpr tensor::Problem problem = tile_of(formats::tf32, formats::f32, 11, 22);
};

struct BlackwellFp16 : Shape<Kind::f16, 0, 1> {
  static constexpr std::string_view name = "tcgen05.m128n256k16.f16";
  static constexpr tensor::Problem problem = tile_of(formats::f16, formats::f32, 11, 22);
};

struct BlackwellFp16Acc16 : Shape<Kind::f16, 0, 0> {
  static constexpr std::string_view name = "tcgen05.m128n256k16.f16.acc16";
  static constexpr tensor::Problem problem = tile_of(formats::f16, formats::f16, 5, 10);
};

struct BlackwellBf16 : Shape<Kind::f16, 1, 1> {
  static constexpr std::string_view name = "tcgen05.m128n256k16.bf16";
  static constexpr tensor::Problem problem = tile_of(formats::bf16, formats::f32, 8, 22);
};

struct BlackwellFp8 : Shape<Kind::f8f6f4, 0, 1> {
  static constexpr std::string_view name = "tcgen05.m128n256k32.e4m3";
  static constexpr tensor::Problem problem = tile_of(formats::e4m3, formats::f32, 4, 12);
};

struct BlackwellInt8 : Shape<Kind::i8, 1, 2> {
  static constexpr std::string_view name = "tcgen05.m128n256k32.s8";
  static constexpr tensor::Problem problem = tile_of(formats::s8, formats::s32, 7, 30);
};

/// Narrower, to leave room in tensor memory for the scale factors.
struct BlackwellFp4 : Shape<Kind::mxf4, 1, 0, 192> {
  static constexpr std::string_view name = "tcgen05.m128n192k64.mxf4";
  static constexpr tensor::Problem problem = tile_of(formats::e2m1, formats::f32, 2, 13);
};

/// The widest that every kind allows on a pair, and that leaves room for the scale factors and the metadata.
constexpr int pair_columns = 224;

/// The peak of 10.3 needs K = 96, which the manual gives to pairs alone.
struct PairedFp4 : Shape<Kind::mxf4, 1, 0, pair_columns, Form::deep_on_pair> {
  static constexpr std::string_view name = "tcgen05.m256n224k96.mxf4";
  static constexpr tensor::Problem problem = tile_of(formats::e2m1, formats::f32, 2, 13);
};

/// Shared memory gives 128 bytes a clock. The sparse rate needs 160 on a lone SM, and 101 on each of a pair.
template <Kind kind, unsigned operand_code, unsigned sum_code>
using SparseShape = Shape<kind, operand_code, sum_code, pair_columns, Form::sparse_on_pair>;

struct PairedSparseTf32 : SparseShape<Kind::tf32, 2, 1> {
  static constexpr std::string_view name = "tcgen05.sp.m256n224k16.tf32";
  static constexpr tensor::Problem problem = tile_of(formats::tf32, formats::f32, 11, 22);
};

struct PairedSparseFp16 : SparseShape<Kind::f16, 0, 1> {
  static constexpr std::string_view name = "tcgen05.sp.m256n224k32.f16";
  static constexpr tensor::Problem problem = tile_of(formats::f16, formats::f32, 11, 22);
};

struct PairedSparseFp16Acc16 : SparseShape<Kind::f16, 0, 0> {
  static constexpr std::string_view name = "tcgen05.sp.m256n224k32.f16.acc16";
  static constexpr tensor::Problem problem = tile_of(formats::f16, formats::f16, 5, 10);
};

struct PairedSparseBf16 : SparseShape<Kind::f16, 1, 1> {
  static constexpr std::string_view name = "tcgen05.sp.m256n224k32.bf16";
  static constexpr tensor::Problem problem = tile_of(formats::bf16, formats::f32, 8, 22);
};

struct PairedSparseFp8 : SparseShape<Kind::f8f6f4, 0, 1> {
  static constexpr std::string_view name = "tcgen05.sp.m256n224k64.e4m3";
  static constexpr tensor::Problem problem = tile_of(formats::e4m3, formats::f32, 4, 12);
};

struct PairedSparseInt8 : SparseShape<Kind::i8, 1, 2> {
  static constexpr std::string_view name = "tcgen05.sp.m256n224k64.s8";
  static constexpr tensor::Problem problem = tile_of(formats::s8, formats::s32, 7, 30);
};

struct PairedSparseFp4 : SparseShape<Kind::mxf4, 1, 0> {
  static constexpr std::string_view name = "tcgen05.sp.m256n224k128.mxf4";
  static constexpr tensor::Problem problem = tile_of(formats::e2m1, formats::f32, 2, 13);
};

/// Where the scale factors of A and B start, and how many columns both have, which is more than they need.
constexpr int a_scales_column = 448;
constexpr int b_scales_column = 464;
constexpr int scale_columns = 32;
/// An instruction reads one or two columns of metadata.
constexpr int metadata_column = 480;
constexpr int metadata_columns = 2;

/// The sum of the round that is in this thread's lane, from `address` on.
template <class Machine, int columns, int sum_bits>
__device__ __forceinline__ std::uint32_t sum_of_lane(std::uint32_t address) {
  std::uint32_t sum = 0;
#pragma unroll
  for (int column = 0; column < columns; column += 16) {
    std::uint32_t words[16];
    Machine::load(address + column, words);
#pragma unroll
    for (int i = 0; i < 16; i += 32 / sum_bits) {
      // A 16-bit sum has a column to itself, whose upper half is not specified.
      sum = add_word(sum, sum_bits == 16 ? __byte_perm(words[i], words[i | 1], 0x5410) : words[i]);
    }
  }
  return sum;
}

/// As load_tiles, but with only this block's half of the rows of B, at the same address in both blocks.
template <int columns, int b_parts>
__device__ __forceinline__ SharedTiles load_tiles_of_pair(const PipeArguments& arguments,
                                                          std::uint32_t lowest_bit) {
  constexpr int a_chunks = rows * tensor::row_bytes / sizeof(uint4);
  constexpr int half_chunks = columns / 2 * tensor::row_bytes / sizeof(uint4);
  static_assert(half_chunks * sizeof(uint4) % swizzle_bytes == 0);
  extern __shared__ __align__(swizzle_bytes) uint4 tiles[];
  uint4* const b = tiles + a_chunks;
  uint4* const first_a = b + b_parts * half_chunks;
  const uint4* const operands = static_cast<const uint4*>(arguments.operands);
  for (unsigned i = threadIdx.x; i < a_chunks; i += threads)
    tiles[swizzled(i)] = first_a[swizzled(i)] = operands[i];
  for (unsigned i = threadIdx.x; i < b_parts * half_chunks; i += threads)
    b[swizzled(i)] = operands[a_chunks + (i / half_chunks + rank_in_pair()) * half_chunks + i];
  if (flips_bit(arguments)) first_a[0].x ^= lowest_bit;
  publish_shared();
  return {tiles, b, first_a};
}

template <class Definition>
__device__ __forceinline__ std::uint64_t describe_operand(const uint4* tile) {
  // Bits 46 to 48 hold 1. The rest is as for wgmma.
  const std::uint64_t descriptor = describe_tile(tile) | std::uint64_t{1} << 46;
  if constexpr (!Definition::is_deep) return descriptor;
  // Bit 52 says that bits 16 to 29 hold the address at which a slice goes on past the end of its row. None of
  // these gets that far, and for such slices CUTLASS gives the start of the tile.
  return descriptor | std::uint64_t{1} << 52 | (descriptor & 0x3fff) << 16;
}

/// One turn's products, from one thread. `product` has the start of each tile.
template <class Definition, class Machine>
__device__ __forceinline__ void multiply_tiles(const Product& product, std::uint64_t opening_a) {
  constexpr int b_part_bytes = Definition::columns / Definition::sms * tensor::row_bytes;
#pragma unroll
  for (int i = 0; i < products_in_turn; ++i) {
    const int in_a = i % Definition::slices * Definition::slice_bytes;
    const int in_b = Definition::is_sparse ? 2 * in_a : in_a;
    Product slice = product;
    slice.a = i == 0 ? opening_a : product.a + in_a / 16;
    slice.b += (in_b / tensor::row_bytes * b_part_bytes + in_b % tensor::row_bytes) / 16;
    slice.add = i != 0;
    Machine::template multiply<Definition::kind, Definition::is_sparse>(slice);
  }
}

template <class Definition, class Machine, int sum_bits, std::uint32_t lowest_bit, std::uint32_t metadata>
__device__ __forceinline__ void run_lanes(const PipeArguments& arguments) {
  constexpr int columns = Definition::columns;
  constexpr bool is_pair = Definition::sms == 2;
  __shared__ std::uint64_t done[2];
  // In the first block of a pair, which multiplies for both: the second is ready for that group's turn.
  __shared__ std::uint64_t peer_ready[2];
  __shared__ std::uint32_t allocation;
  // By way of a shuffle, so that the compiler knows it to be the same in all lanes.
  const unsigned warp = __shfl_sync(~0U, threadIdx.x / 32, 0);
  const unsigned group = warp / 4;
  const bool multiplies = !is_pair || rank_in_pair() == 0;

  if (threadIdx.x % rows == 0) init_barrier(&done[group]);
  SharedTiles tiles;
  if constexpr (is_pair) {
    if (threadIdx.x % rows == 0) init_barrier(&peer_ready[group]);
    tiles = load_tiles_of_pair < columns, Definition::is_sparse ? 2 : 1 > (arguments, lowest_bit);
    // Neither may allocate or arrive before the other has started and has set up its barriers.
    sync_pair();
  } else {
    tiles = load_tiles<rows, columns, threads>(arguments, lowest_bit);
  }
  __syncwarp();
  if (warp == 0) Machine::allocate(&allocation);
  Machine::before_barrier();
  __syncthreads();
  Machine::after_barrier();
  const std::uint32_t memory = allocation;
  const std::uint32_t own_lanes = memory + (warp % 4 * 32 << 16);
  if (Definition::kind == Kind::mxf4 && group == 0) {
    // Every byte is a factor of 1, so the answer does not rest on which of them scales which block.
#pragma unroll 1
    for (int i = 0; i < scale_columns; ++i) Machine::store(own_lanes + a_scales_column + i, 0x7f7f7f7f);
  }
  if (Definition::is_sparse && group == 0) {
    for (int i = 0; i < metadata_columns; ++i) Machine::store(own_lanes + metadata_column + i, metadata);
  }
  Machine::before_barrier();

  run_timed(arguments, [&] {
    const Product product{memory + group * columns,
                          describe_operand<Definition>(tiles.a),
                          describe_operand<Definition>(tiles.b),
                          Definition::instruction,
                          memory + a_scales_column,
                          memory + b_scales_column,
                          0,
                          memory + metadata_column};
    std::uint64_t opening_a = describe_operand<Definition>(tiles.first_a);
    std::uint64_t checksum = 0;
    unsigned parity = 0;
    if (group == 1) give_turn<threads>(0);
#pragma unroll 1
    for (int pass = arguments.passes; pass > 0; --pass, parity ^= 1) {
      // This also waits until all warps of the group have read the last round.
      await_turn<threads>(group);
      if (is_pair && warp % 4 == 0) {
        // So no product starts before the timers of both SMs have.
        if (multiplies) await_phase(&peer_ready[group], parity);
        if (!multiplies && threadIdx.x % 32 == 0) arrive_in_block(0, &peer_ready[group]);
        __syncwarp();
      }
      Machine::after_barrier();
      if (multiplies && warp % 4 == 0 && Machine::issues()) {
        multiply_tiles<Definition, Machine>(product, opening_a);
        Machine::commit(&done[group]);
      }
      __syncwarp();
      if (group == 0 || pass > 1) give_turn<threads>(1 - group);
      await_phase(&done[group], parity);
      __syncwarp();
      Machine::after_barrier();
      checksum = fold(checksum, sum_of_lane<Machine, columns, sum_bits>(own_lanes + group * columns));
      Machine::before_barrier();
      opening_a = product.a;
    }
    return checksum;
  });

  // Neither may release the memory of both, or exit, while the other still works.
  if constexpr (is_pair) sync_pair();
  __syncwarp();
  Machine::after_barrier();
  if (warp == 0) Machine::release(memory);
}

template <class Definition, class Machine, int sum_bits, std::uint32_t lowest_bit>
__global__ void __launch_bounds__(threads, 1) run_alone(const PipeArguments arguments) {
  run_lanes<Definition, Machine, sum_bits, lowest_bit, 0>(arguments);
}

/// can_run refuses it on a device whose SMs do not all form pairs.
template <class Definition, class Machine, int sum_bits, std::uint32_t lowest_bit, std::uint32_t metadata>
__global__ void __cluster_dims__(2, 1, 1) __launch_bounds__(threads, 1)
    run_paired(const PipeArguments arguments) {
  run_lanes<Definition, Machine, sum_bits, lowest_bit, metadata>(arguments);
}

template <class Definition, template <int sms> class Machine = Hardware>
Pipe pipe() {
  constexpr tensor::Problem problem = Definition::problem;
  if constexpr (Definition::sms == 1) {
    return tensor_pipe<Definition>(
        run_alone<Definition, Machine<1>, problem.accumulator.bits, problem.lowest_bit()>);
  } else {
    return tensor_pipe<Definition>(
        run_paired<Definition, Machine<2>, problem.accumulator.bits, problem.lowest_bit(),
                   tensor::sparsity_metadata(problem.operand)>);
  }
}

}  // namespace fleetpeak::kernels::tcgen05
