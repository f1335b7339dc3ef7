// Turing's tensor cores.
#include "kernels/pipes/mma_sync.cuh"

namespace fleetpeak::kernels {
namespace mma {

struct TuringFp16 : Defaults {
  static constexpr std::string_view name = "mma.m16n8k8.f16";
  static constexpr tensor::Problem problem = tile_of(formats::f16, formats::f32, 11, 22);
  static constexpr int b_words = 1;
  __device__ static void multiply_add(Word* d, const Word* a, const Word* b) {
    asm volatile(
        "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])
        : "r"(a[0]), "r"(a[1]), "r"(b[0]));
  }
};

struct TuringFp16Acc16 : Defaults {
  static constexpr std::string_view name = "mma.m16n8k8.f16.acc16";
  static constexpr tensor::Problem problem = tile_of(formats::f16, formats::f16, 5, 10);
  static constexpr int b_words = 1;
  __device__ static void multiply_add(Word* d, const Word* a, const Word* b) {
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %3}, {%4}, {%0, %1};"
                 : "+r"(d[0]), "+r"(d[1])
                 : "r"(a[0]), "r"(a[1]), "r"(b[0]));
  }
};

struct TuringInt8 : Defaults {
  static constexpr std::string_view name = "mma.m8n8k16.s8";
  static constexpr tensor::Problem problem = tile_of(formats::s8, formats::s32, 7, 30, 16);
  FLEETPEAK_MMA_8_ROWS_TWICE("m8n8k16.row.col.s32.s8.s8.s32", "r")
};

struct TuringInt4 : Defaults {
  static constexpr std::string_view name = "mma.m8n8k32.s4";
  static constexpr tensor::Problem problem = tile_of(formats::s4, formats::s32, 3, 30, 16);
  FLEETPEAK_MMA_8_ROWS_TWICE("m8n8k32.row.col.s32.s4.s4.s32", "r")
};

}  // namespace mma

std::vector<Pipe> sm75_mma_pipes() {
  using namespace mma;
  return {pipe<TuringFp16>(), pipe<TuringFp16Acc16>(), pipe<TuringInt8>(), pipe<TuringInt4>()};
}

}  // namespace fleetpeak::kernels
