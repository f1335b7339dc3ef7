// The shapes that came with Ampere. They reach the peak on 8.x and 12.x, and every later chip runs their PTX.
#include "kernels/pipes/mma_sync.cuh"

namespace fleetpeak::kernels {
namespace mma {

struct AmpereFp64 : Defaults {
  static constexpr std::string_view name = "mma.m8n8k4.f64";
  static constexpr tensor::Problem problem = tile_of(formats::f64, formats::f64, 24, 52, 16);
  using Word = std::uint64_t;
  FLEETPEAK_MMA_8_ROWS_TWICE("m8n8k4.row.col.f64.f64.f64.f64", "l")
};

struct AmpereTf32 : Defaults {
  static constexpr std::string_view name = "mma.m16n8k8.tf32";
  static constexpr tensor::Problem problem = tile_of(formats::tf32, formats::f32, 11, 22);
  FLEETPEAK_MMA_16_ROWS("m16n8k8.row.col.f32.tf32.tf32.f32")
};

struct AmpereFp16 : Defaults {
  static constexpr std::string_view name = "mma.m16n8k16.f16";
  static constexpr tensor::Problem problem = tile_of(formats::f16, formats::f32, 11, 22);
  FLEETPEAK_MMA_16_ROWS("m16n8k16.row.col.f32.f16.f16.f32")
};

struct AmpereFp16Acc16 : Defaults {
  static constexpr std::string_view name = "mma.m16n8k16.f16.acc16";
  // Exact even on a chip that rounds to FP16 after every product.
  static constexpr tensor::Problem problem = tile_of(formats::f16, formats::f16, 5, 10);
  static constexpr int b_words = 2;
  __device__ static void multiply_add(Word* d, const Word* a, const Word* b) {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %3, %4, %5}, {%6, %7}, {%0, %1};"
        : "+r"(d[0]), "+r"(d[1])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
  }
};

struct AmpereBf16 : Defaults {
  static constexpr std::string_view name = "mma.m16n8k16.bf16";
  static constexpr tensor::Problem problem = tile_of(formats::bf16, formats::f32, 8, 22);
  FLEETPEAK_MMA_16_ROWS("m16n8k16.row.col.f32.bf16.bf16.f32")
};

struct AmpereInt8 : Defaults {
  static constexpr std::string_view name = "mma.m16n8k32.s8";
  static constexpr tensor::Problem problem = tile_of(formats::s8, formats::s32, 7, 30);
  FLEETPEAK_MMA_16_ROWS("m16n8k32.row.col.s32.s8.s8.s32")
};

struct AmpereSparseTf32 : Defaults {
  static constexpr std::string_view name = "mma.sp.m16n8k16.tf32";
  static constexpr tensor::Problem problem = tensor::sparse(AmpereTf32::problem);
  FLEETPEAK_MMA_SPARSE("m16n8k16.row.col.f32.tf32.tf32.f32")
};

struct AmpereSparseFp16 : Defaults {
  static constexpr std::string_view name = "mma.sp.m16n8k32.f16";
  static constexpr tensor::Problem problem = tensor::sparse(AmpereFp16::problem);
  FLEETPEAK_MMA_SPARSE("m16n8k32.row.col.f32.f16.f16.f32")
};

struct AmpereSparseFp16Acc16 : Defaults {
  static constexpr std::string_view name = "mma.sp.m16n8k32.f16.acc16";
  static constexpr tensor::Problem problem = tensor::sparse(AmpereFp16Acc16::problem);
  static constexpr int b_words = 2;
  static constexpr Word metadata = tensor::sparsity_metadata(problem.operand);
  __device__ static void multiply_add(Word* d, const Word* a, const Word* b) {
    asm volatile(
        FLEETPEAK_MMA_SP
        "m16n8k32.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %3, %4, %5}, {%6, %7, %8, %9}, {%0, %1}, %10, 0;"
        : "+r"(d[0]), "+r"(d[1])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]), "r"(b[2]), "r"(b[3]),
          "r"(metadata));
  }
};

struct AmpereSparseBf16 : Defaults {
  static constexpr std::string_view name = "mma.sp.m16n8k32.bf16";
  static constexpr tensor::Problem problem = tensor::sparse(AmpereBf16::problem);
  FLEETPEAK_MMA_SPARSE("m16n8k32.row.col.f32.bf16.bf16.f32")
};

struct AmpereSparseInt8 : Defaults {
  static constexpr std::string_view name = "mma.sp.m16n8k64.s8";
  static constexpr tensor::Problem problem = tensor::sparse(AmpereInt8::problem);
  FLEETPEAK_MMA_SPARSE("m16n8k64.row.col.s32.s8.s8.s32")
};

}  // namespace mma

std::vector<Pipe> sm80_mma_pipes() {
  using namespace mma;
  return {pipe<AmpereFp64>(),       pipe<AmpereTf32>(),       pipe<AmpereFp16>(),
          pipe<AmpereFp16Acc16>(),  pipe<AmpereBf16>(),       pipe<AmpereInt8>(),
          pipe<AmpereSparseTf32>(), pipe<AmpereSparseFp16>(), pipe<AmpereSparseFp16Acc16>(),
          pipe<AmpereSparseBf16>(), pipe<AmpereSparseInt8>()};
}

}  // namespace fleetpeak::kernels
