// Blackwell's tensor cores by tcgen05, with both operands in shared memory and the sums in tensor memory.
#pragma once

#include "kernels/pipes/families.h"
#include "kernels/pipes/sm100_tcgen05_ptx.cuh"
#include "kernels/pipes/warpgroup.cuh"

namespace fleetpeak::kernels::tcgen05 {

/// One for each lane of tensor memory, and for each thread of a warpgroup.
constexpr int rows = 128;
/// Two warpgroups take turns, each with an accumulator and a barrier of its own.
constexpr int threads = 2 * rows;
/// A turn lasts some 8000 cycles, which leaves the other group ample time to read its sums.
constexpr int repeats = 16;
/// Whatever its type, one instruction takes 32 bytes of each row.
constexpr int slice_bytes = 32;

/// The instruction descriptor for dense operands with K along the rows. The codes are those of the kind.
constexpr std::uint32_t describe_product(unsigned operand_code, unsigned sum_code, int columns) {
  return sum_code << 4 | operand_code << 7 | operand_code << 10 | columns / 8 << 17 | rows / 16 << 24;
}

template <Kind kind_, unsigned operand_code, unsigned sum_code, int columns_ = 256>
struct Shape {
  static constexpr Kind kind = kind_;
  static constexpr int columns = columns_;
  /// Block-scaled sums are always FP32, so they have no code. Bit 23 says that the scale factors are UE8M0.
  static constexpr std::uint32_t instruction =
      describe_product(operand_code, sum_code, columns) | (kind == Kind::mxf4 ? 1 << 23 : 0);
  static constexpr tensor::Problem tile_of(NumberFormat operand, NumberFormat sum, int operand_bits,
                                           int exact_bits) {
    return {
        operand, sum, operand_bits, exact_bits, rows, columns, repeats, threads, tensor::Layout::whole_rows};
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

/// Where the scale factors of A and B start, and how many columns both have, which is more than they need.
constexpr int a_scales_column = 448;
constexpr int b_scales_column = 464;
constexpr int scale_columns = 32;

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

template <class Definition, class Machine, int sum_bits, std::uint32_t lowest_bit>
__global__ void __launch_bounds__(threads, 1) run_lanes(const PipeArguments arguments) {
  constexpr int columns = Definition::columns;
  constexpr int slices = tensor::row_bytes / slice_bytes;
  __shared__ std::uint64_t done[2];
  __shared__ std::uint32_t allocation;
  // By way of a shuffle, so that the compiler knows it to be the same in all lanes.
  const unsigned warp = __shfl_sync(~0U, threadIdx.x / 32, 0);
  const unsigned group = warp / 4;

  if (warp == 0) Machine::allocate(&allocation);
  if (threadIdx.x % rows == 0) init_barrier(&done[group]);
  const SharedTiles tiles = load_tiles<rows, columns, threads>(arguments, lowest_bit);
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
  Machine::before_barrier();

  run_timed(arguments, [&] {
    // Bits 46 to 48 hold 1. The rest is as for wgmma.
    constexpr std::uint64_t version = std::uint64_t{1} << 46;
    const std::uint64_t a = describe_tile(tiles.a) | version;
    const std::uint64_t b = describe_tile(tiles.b) | version;
    std::uint64_t opening_a = describe_tile(tiles.first_a) | version;
    std::uint64_t checksum = 0;
    unsigned parity = 0;
    if (group == 1) give_turn<threads>(0);
#pragma unroll 1
    for (int pass = arguments.passes; pass > 0; --pass, parity ^= 1) {
      // This also waits until all warps of the group have read the last round.
      await_turn<threads>(group);
      Machine::after_barrier();
      if (warp % 4 == 0 && Machine::issues()) {
#pragma unroll
        for (int i = 0; i < repeats * slices; ++i) {
          const int offset = i % slices * slice_bytes / 16;
          Machine::template multiply<Definition::kind>(
              {memory + group * columns, i == 0 ? opening_a : a + offset, b + offset, Definition::instruction,
               memory + a_scales_column, memory + b_scales_column, i != 0});
        }
        Machine::commit(&done[group]);
      }
      __syncwarp();
      if (group == 0 || pass > 1) give_turn<threads>(1 - group);
      await_phase(&done[group], parity);
      __syncwarp();
      Machine::after_barrier();
      checksum = fold(checksum, sum_of_lane<Machine, columns, sum_bits>(own_lanes + group * columns));
      Machine::before_barrier();
      opening_a = a;
    }
    return checksum;
  });

  __syncwarp();
  Machine::after_barrier();
  if (warp == 0) Machine::release(memory);
}

template <class Definition, class Machine = Hardware>
Pipe pipe() {
  constexpr tensor::Problem problem = Definition::problem;
  return tensor_pipe<Definition>(
      run_lanes<Definition, Machine, problem.accumulator.bits, problem.lowest_bit()>);
}

}  // namespace fleetpeak::kernels::tcgen05
