// Hopper's FP64 tensor cores, which wgmma does not reach.
#include "kernels/pipes/mma_sync.cuh"

namespace fleetpeak::kernels {
namespace mma {

struct HopperFp64 : Defaults {
  static constexpr std::string_view name = "mma.m16n8k16.f64";
  // Eight products of 24-bit operands and a sum of up to 2^52 stay exact in any order.
  // Each fold stops the pipe for about 150 clocks, which with half the repeats costs over 0.2%.
  static constexpr tensor::Problem problem = tile_of(formats::f64, formats::f64, 24, 52, 256, 256);
  using Word = std::uint64_t;
  static constexpr int b_words = 4;

  __device__ static void multiply_add(Word* d, const Word* a, const Word* b) {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, "
        "{%4, %5, %6, %7, %8, %9, %10, %11}, {%12, %13, %14, %15}, {%0, %1, %2, %3};"
        : "+l"(d[0]), "+l"(d[1]), "+l"(d[2]), "+l"(d[3])
        : "l"(a[0]), "l"(a[1]), "l"(a[2]), "l"(a[3]), "l"(a[4]), "l"(a[5]), "l"(a[6]), "l"(a[7]), "l"(b[0]),
          "l"(b[1]), "l"(b[2]), "l"(b[3]));
  }
};

}  // namespace mma

std::vector<Pipe> sm90_mma_pipes() { return {mma::pipe<mma::HopperFp64>()}; }

}  // namespace fleetpeak::kernels
