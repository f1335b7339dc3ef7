#include "kernels/pipes/sm100_tcgen05.cuh"
#include "tests/kernels/tcgen05_model.h"

#include <cuda_fp16.h>

namespace fleetpeak::kernels::tcgen05 {
namespace {

/// By column, then lane.
__device__ std::uint32_t tensor_memory[512][128];
/// One product's operands, by K: the rows of A, then those of B.
__device__ double decoded[64][128 + 256];

__device__ void require(bool allowed) {
  if (!allowed) __trap();
}

__device__ unsigned field(std::uint64_t word, int first, int bits) {
  return word >> first & ((1U << bits) - 1);
}

__device__ std::uint32_t& cell(std::uint32_t address, unsigned lane, unsigned column) {
  lane += address >> 16;
  column += address & 0xffff;
  require(lane < 128 && column < 512);
  return tensor_memory[column][lane];
}

__device__ std::uint32_t& own_cell(std::uint32_t address, unsigned column) {
  require(address >> 16 == threadIdx.x / 32 % 4 * 32);
  return cell(address, threadIdx.x % 32, column);
}

__device__ NumberFormat operand_format(Kind kind, unsigned code) {
  if (kind == Kind::tf32 && code == 2) return {32, 8, 23};
  if (kind == Kind::f16 && code == 0) return {16, 5, 10};
  if (kind == Kind::f16 && code == 1) return {16, 8, 7};
  if (kind == Kind::f8f6f4 && code == 0) return {8, 4, 3};
  if (kind == Kind::i8 && code == 1) return {8, 0, 0};
  require(kind == Kind::mxf4 && code == 1);
  return {4, 2, 1};
}

/// From a K-major matrix under the 128-byte swizzle, whose numbers are all normal.
__device__ double element(std::uint64_t descriptor, NumberFormat format, int row, int k) {
  require(field(descriptor, 46, 15) == 1 && field(descriptor, 61, 3) == 2);
  unsigned address = field(descriptor, 0, 14) * 16 + row / 8 * field(descriptor, 32, 14) * 16 +
                     row % 8 * 128 + k * format.bits / 32 * 4;
  address ^= field(address, 7, 3) << 4;
  const unsigned bits =
      *static_cast<const unsigned*>(__cvta_shared_to_generic(address)) >> k * format.bits % 32;
  if (format.exponent_bits == 0) return static_cast<std::int8_t>(bits);
  const int exponent =
      field(bits, format.mantissa_bits, format.exponent_bits) - (1 << (format.exponent_bits - 1)) + 1;
  const double size = ldexp(1.0 * (field(bits, 0, format.mantissa_bits) | 1 << format.mantissa_bits),
                            exponent - format.mantissa_bits);
  return field(bits, format.bits - 1, 1) == 1 ? -size : size;
}

/// A row's factors are in the column for its 32 rows, and in every quarter of the lanes alike.
__device__ double scale(std::uint32_t address, int row, int k) {
  const std::uint32_t word = cell(address, row % 32, row / 32);
  for (int quarter = 1; quarter < 4; ++quarter)
    require(cell(address, quarter * 32 + row % 32, row / 32) == word);
  return ldexp(1.0, static_cast<int>(field(word, k / 32 * 8, 8)) - 127);
}

__device__ void accumulate(std::uint32_t& word, unsigned sum_code, bool add, double dot) {
  if (sum_code == 0) {
    const double before = add ? __half2float(__ushort_as_half(word & 0xffff)) : 0;
    word = 0xdead0000 | __half_as_ushort(__double2half(before + dot));
  } else if (sum_code == 1) {
    word = __float_as_uint(static_cast<float>((add ? __uint_as_float(word) : 0) + dot));
  } else {
    word = (add ? word : 0) + static_cast<int>(dot);
  }
}

__device__ __noinline__ void multiply_in_warp(Kind kind, Product product) {
  const std::uint32_t instruction = product.instruction;
  const bool scaled = kind == Kind::mxf4;
  const int n = field(instruction, 17, 6) * 8;
  const unsigned sum_code = scaled ? 1 : field(instruction, 4, 2);
  // Dense, K-major, not negated, M = 128, and the first scale factors of a word, in UE8M0.
  require((instruction & (scaled ? 0xff81e07f : 0xff81e04f)) == (scaled ? 0x08800000 : 0x08000000));
  require(n % 16 == 0 && n <= 256 && field(instruction, 7, 3) == field(instruction, 10, 3));
  require((sum_code == 2) == (kind == Kind::i8));
  const NumberFormat format = operand_format(kind, field(instruction, 7, 3));
  const int depth = 256 / format.bits;
  for (int row = threadIdx.x % 32; row < 128 + n; row += 32) {
    const bool in_a = row < 128;
    for (int k = 0; k < depth; ++k) {
      decoded[k][row] = element(in_a ? product.a : product.b, format, in_a ? row : row - 128, k);
      if (scaled)
        decoded[k][row] *= scale(in_a ? product.a_scales : product.b_scales, in_a ? row : row - 128, k);
    }
  }
  __syncwarp();
  for (int row = threadIdx.x % 32; row < 128; row += 32) {
    for (int column = 0; column < n; ++column) {
      double dot = 0;
#pragma unroll 8
      for (int k = 0; k < depth; ++k) dot += decoded[k][row] * decoded[k][128 + column];
      accumulate(cell(product.d, row, column), sum_code, product.add != 0, dot);
    }
  }
  __syncwarp();
}

struct Model {
  __device__ static void allocate(std::uint32_t* address) {
    for (int i = threadIdx.x % 32; i < 512 * 128; i += 32)
      tensor_memory[i / 128][i % 128] = static_cast<std::uint32_t>(mix(i));
    *address = 0;
  }
  __device__ static void release(std::uint32_t address) { require(address == 0); }
  __device__ static void before_barrier() {}
  __device__ static void after_barrier() {}
  /// One lane alone would outlast the wait's patience.
  __device__ static bool issues() { return true; }

  template <Kind kind>
  __device__ static void multiply(const Product& product) {
    multiply_in_warp(kind, product);
  }
  __device__ static void commit(std::uint64_t* barrier) {
    if (threadIdx.x % 32 == 0)
      asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(barrier)) : "memory");
  }
  __device__ static void load(std::uint32_t address, std::uint32_t (&words)[16]) {
    for (int i = 0; i < 16; ++i) words[i] = own_cell(address, i);
  }
  __device__ static void store(std::uint32_t address, std::uint32_t word) { own_cell(address, 0) = word; }
};

struct Stuck : Model {
  __device__ static void commit(std::uint64_t* /*barrier*/) {}
};

}  // namespace

std::vector<Pipe> modelled_pipes() {
  return {pipe<BlackwellTf32, Model>(), pipe<BlackwellFp16, Model>(), pipe<BlackwellFp16Acc16, Model>(),
          pipe<BlackwellBf16, Model>(), pipe<BlackwellFp8, Model>(),  pipe<BlackwellInt8, Model>(),
          pipe<BlackwellFp4, Model>()};
}

Pipe stuck_pipe() { return pipe<BlackwellTf32, Stuck>(); }

}  // namespace fleetpeak::kernels::tcgen05
