#include "kernels/pipes/sm100_tcgen05.cuh"
#include "kernels/screen/units/heater_tcgen05.cuh"
#include "tests/kernels/tcgen05_model.h"

#include <cuda_fp16.h>

namespace fleetpeak::kernels::tcgen05 {
namespace {

/// By block, column, then lane.
__device__ std::uint32_t tensor_memory[2][512][128];
/// One product's operands, by K: the rows of one block's A, then those of B.
__device__ double decoded[128][128 + 256];
/// By block: it did something that the manual forbids.
__device__ bool is_spoiled[2];

__device__ void require(bool allowed) {
  if (!allowed) is_spoiled[blockIdx.x] = true;
}

__device__ unsigned field(std::uint64_t word, int first, int bits) {
  return word >> first & ((1U << bits) - 1);
}

__device__ std::uint32_t& cell(unsigned block, std::uint32_t address, unsigned lane, unsigned column) {
  lane += address >> 16;
  column += address & 0xffff;
  require(lane < 128 && column < 512);
  return tensor_memory[block][column % 512][lane % 128];
}

__device__ std::uint32_t& own_cell(std::uint32_t address, unsigned column) {
  require(address >> 16 == threadIdx.x / 32 % 4 * 32);
  return cell(blockIdx.x, address, threadIdx.x % 32, column);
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

__device__ unsigned shared_word(unsigned block, unsigned address) {
  // The first block reads for both.
  if (block == 0) return *static_cast<const unsigned*>(__cvta_shared_to_generic(address));
  unsigned word;
  asm volatile("ld.shared::cluster.b32 %0, [%1];"
               : "=r"(word)
               : "r"(address_in_block(block, address))
               : "memory");
  return word;
}

/// From a K-major matrix under the 128-byte swizzle, whose numbers are all normal. The model has no slices
/// that go on past the end of a row.
__device__ double element(unsigned block, std::uint64_t descriptor, NumberFormat format, int row, int k) {
  require(field(descriptor, 46, 6) == 1 && field(descriptor, 53, 8) == 0 && field(descriptor, 61, 3) == 2);
  const unsigned start = field(descriptor, 0, 14) * 16;
  require(start % 1024 + k * format.bits / 8 < 128);
  unsigned address =
      start + row / 8 * field(descriptor, 32, 14) * 16 + row % 8 * 128 + k * format.bits / 32 * 4;
  address ^= field(address, 7, 3) << 4;
  const unsigned bits = shared_word(block, address) >> k * format.bits % 32;
  if (format.exponent_bits == 0) return static_cast<std::int8_t>(bits);
  const int exponent =
      field(bits, format.mantissa_bits, format.exponent_bits) - (1 << (format.exponent_bits - 1)) + 1;
  const double size = ldexp(1.0 * (field(bits, 0, format.mantissa_bits) | 1 << format.mantissa_bits),
                            exponent - format.mantissa_bits);
  return field(bits, format.bits - 1, 1) == 1 ? -size : size;
}

/// A row's factors are in the column for its 32 rows, and in every quarter of the lanes alike.
__device__ double scale(unsigned block, std::uint32_t address, int row, int factor) {
  const std::uint32_t word = cell(block, address, row % 32, row / 32);
  for (int quarter = 1; quarter < 4; ++quarter)
    require(cell(block, address, quarter * 32 + row % 32, row / 32) == word);
  return ldexp(1.0, static_cast<int>(field(word, factor * 8, 8)) - 127);
}

/// Where in its row the `k`th stored element of a sparse A belongs. The manual has the metadata's layout only
/// in figures, so this follows CUTLASS.
__device__ int place_in_row(unsigned block, std::uint32_t metadata, NumberFormat format, int row, int k) {
  const int kept = format.bits == 32 ? 1 : format.bits == 4 ? 4 : 2;
  const int chunk = k / kept;
  // Wide types have one column, in which rows that are 8 apart share two lanes. Narrow ones have a lane each.
  const unsigned pattern = format.bits >= 16 ? field(cell(block, metadata, (row & ~8) + chunk / 4 * 8, 0),
                                                     (row & 8) * 2 + chunk % 4 * 4, 4)
                                             : field(cell(block, metadata, row, chunk / 8), chunk % 8 * 4, 4);
  if (format.bits == 32) {
    require(pattern == 0b0100 || pattern == 0b1110);
    return 2 * k + (pattern == 0b1110 ? 1 : 0);
  }
  require(pattern % 4 < pattern / 4);
  const int together = kept / 2;
  return (chunk * 4 + field(pattern, k / together % 2 * 2, 2)) * together + k % together;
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

/// The part of a product whose sums are in `block`, one of `sms`.
__device__ __noinline__ void multiply_in_warp(Kind kind, bool is_sparse, int sms, unsigned block,
                                              Product product) {
  const std::uint32_t instruction = product.instruction;
  const bool scaled = kind == Kind::mxf4;
  const bool is_deep = field(instruction, 31, 1) == 1;
  const int n = field(instruction, 17, 6) * 8;
  const unsigned sum_code = scaled ? 1 : field(instruction, 4, 2);
  // K-major, not negated, the first metadata, and the first scale factors of a word, in UE8M0.
  require((instruction & (scaled ? 0x6081e07b : 0xe081e04b)) == (scaled ? 0x00800000 : 0));
  require(static_cast<int>(field(instruction, 24, 5)) * 16 == 128 * sms &&
          (field(instruction, 2, 1) == 1) == is_sparse);
  require(n % (16 * sms) == 0 && n <= 256 && field(instruction, 7, 3) == field(instruction, 10, 3));
  require((sum_code == 2) == (kind == Kind::i8));
  require(!is_deep || (sms == 2 && !is_sparse));
  require((field(product.a, 52, 1) == 1) == is_deep && (field(product.b, 52, 1) == 1) == is_deep);
  require(!is_sparse || product.metadata % 2 == 0);
  const NumberFormat format = operand_format(kind, field(instruction, 7, 3));
  const int stored = is_deep ? 96 : 256 / format.bits;
  const int depth = is_sparse ? 2 * stored : stored;
  const int scaled_together = is_sparse ? 64 : 32;
  for (int row = threadIdx.x % 32; row < 128; row += 32) {
    for (int k = 0; k < depth; ++k) decoded[k][row] = 0;
    for (int k = 0; k < stored; ++k) {
      const int place = is_sparse ? place_in_row(block, product.metadata, format, row, k) : k;
      decoded[place][row] = element(block, product.a, format, row, k) *
                            (scaled ? scale(block, product.a_scales, row, place / scaled_together) : 1);
    }
  }
  // The blocks share out the rows of B, but each has the scale factors of them all.
  const int share = n / sms;
  for (int row = threadIdx.x % 32; row < n; row += 32) {
    for (int k = 0; k < depth; ++k) {
      decoded[k][128 + row] = element(row / share, product.b, format, row % share, k) *
                              (scaled ? scale(block, product.b_scales, row, k / scaled_together) : 1);
    }
  }
  __syncwarp();
  // Four rows at a time, so that a pair's turn stays well within the wait's patience.
  const int lane = threadIdx.x % 32;
  for (int column = 0; column < n; ++column) {
    double dots[4] = {};
#pragma unroll 8
    for (int k = 0; k < depth; ++k) {
      for (int i = 0; i < 4; ++i) dots[i] += decoded[k][32 * i + lane] * decoded[k][128 + column];
    }
    for (int i = 0; i < 4; ++i)
      accumulate(cell(block, product.d, 32 * i + lane, column), sum_code, product.add != 0, dots[i]);
  }
  __syncwarp();
}

/// Its products take no time and give zeros.
template <int sms>
struct Idle {
  __device__ static void allocate(std::uint32_t* address) { *address = 0; }
  __device__ static void release(std::uint32_t /*address*/) {}
  /// The model's tensor memory is global memory, which the other block of a pair sees only across a fence.
  __device__ static void before_barrier() { __threadfence(); }
  __device__ static void after_barrier() { __threadfence(); }
  /// One lane alone would outlast the wait's patience.
  __device__ static bool issues() { return true; }

  template <Kind kind, bool is_sparse>
  __device__ static void multiply(const Product& /*product*/) {}
  __device__ static void commit(std::uint64_t* barrier) {
    __threadfence();
    __syncwarp();
    if (threadIdx.x % 32 != 0) return;
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(barrier)) : "memory");
    if constexpr (sms == 2) arrive_in_block(1, barrier);
  }
  __device__ static void load(std::uint32_t /*address*/, std::uint32_t (&words)[16]) {
    for (std::uint32_t& word : words) word = 0;
  }
  __device__ static void store(std::uint32_t /*address*/, std::uint32_t /*word*/) {}
};

template <int sms>
struct Model : Idle<sms> {
  __device__ static void allocate(std::uint32_t* address) {
    for (int i = threadIdx.x % 32; i < 512 * 128; i += 32)
      tensor_memory[blockIdx.x][i / 128][i % 128] = static_cast<std::uint32_t>(mix(i));
    is_spoiled[blockIdx.x] = false;
    *address = 0;
  }

  template <Kind kind, bool is_sparse>
  __device__ static void multiply(const Product& product) {
    for (int block = 0; block < sms; ++block) multiply_in_warp(kind, is_sparse, sms, block, product);
  }
  __device__ static void load(std::uint32_t address, std::uint32_t (&words)[16]) {
    for (int i = 0; i < 16; ++i) words[i] = own_cell(address, i);
    if (is_spoiled[blockIdx.x]) words[0] = ~words[0];
  }
  __device__ static void store(std::uint32_t address, std::uint32_t word) { own_cell(address, 0) = word; }
};

template <int sms>
struct Stuck : Idle<sms> {
  __device__ static void commit(std::uint64_t* /*barrier*/) {}
};

__global__ void heat_once(const PipeArguments arguments) {
  __shared__ unsigned working;
  working = 0;
  run_timed(arguments, [&]() -> std::uint64_t {
    screen::heat_by_tcgen05<Model<1>>(mix(threadIdx.x), screen::shared_chunks(), &working);
    __syncthreads();
    const float last_sum = fabsf(__uint_as_float(tensor_memory[0][255][threadIdx.x]));
    const bool multiplied =
        tensor_memory[0][255][threadIdx.x] != static_cast<std::uint32_t>(mix(255 * 128 + threadIdx.x));
    // 1024 products of numbers under 2.
    return multiplied && last_sum < 4096 && !is_spoiled[0] ? 0 : 1;
  });
}

Workload with_checksums_of_zero(Workload workload, int block_threads) {
  workload.answer = [block_threads](int /*passes*/) {
    std::uint64_t answer = 0;
    for (int thread = 0; thread < block_threads; ++thread) answer += share_of_answer(0, thread);
    return answer;
  };
  return workload;
}

template <int width>
__global__ void __cluster_dims__(width, 1, 1) do_nothing(PipeArguments /*arguments*/) {}

}  // namespace

std::vector<Pipe> modelled_pipes() {
  return {pipe<BlackwellTf32, Model>(),         pipe<BlackwellFp16, Model>(),
          pipe<BlackwellFp16Acc16, Model>(),    pipe<BlackwellBf16, Model>(),
          pipe<BlackwellFp8, Model>(),          pipe<BlackwellInt8, Model>(),
          pipe<BlackwellFp4, Model>(),          pipe<PairedFp4, Model>(),
          pipe<PairedSparseTf32, Model>(),      pipe<PairedSparseFp16, Model>(),
          pipe<PairedSparseFp16Acc16, Model>(), pipe<PairedSparseBf16, Model>(),
          pipe<PairedSparseFp8, Model>(),       pipe<PairedSparseInt8, Model>(),
          pipe<PairedSparseFp4, Model>()};
}

std::vector<Pipe> stuck_pipes() { return {pipe<BlackwellTf32, Stuck>(), pipe<PairedFp4, Stuck>()}; }

Pipe idle_pair_pipe() {
  Pipe idle = pipe<PairedFp4, Idle>();
  idle.timed = [](std::uint64_t seed) {
    return with_checksums_of_zero(tensor::random_workload(PairedFp4::problem, seed), threads);
  };
  return idle;
}

Pipe modelled_heater() {
  return {"heater", heat_once, screen::heater_threads, 0,
          [](std::uint64_t /*seed*/) { return with_checksums_of_zero({{0}}, screen::heater_threads); }};
}

std::vector<ClusterKernel> cluster_kernels() {
  return {{2, do_nothing<2>}, {3, do_nothing<3>}, {4, do_nothing<4>}, {6, do_nothing<6>}, {7, do_nothing<7>}};
}

}  // namespace fleetpeak::kernels::tcgen05
