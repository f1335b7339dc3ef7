// FP8 on 8.9 and 12.x.
#include "kernels/pipes/mma_sync.cuh"

namespace fleetpeak::kernels {
namespace mma {

struct AdaFp8 : Defaults {
  static constexpr std::string_view name = "mma.m16n8k32.e4m3";
  // The sums are FP32 in name only. This is one bit less than Hopper is known to keep.
  static constexpr tensor::Problem problem = tile_of(formats::e4m3, formats::f32, 4, 12);
  FLEETPEAK_MMA_16_ROWS("m16n8k32.row.col.f32.e4m3.e4m3.f32")
};

struct AdaSparseFp8 : Defaults {
  static constexpr std::string_view name = "mma.sp.m16n8k64.e4m3";
  static constexpr tensor::Problem problem = tensor::sparse(AdaFp8::problem);
  FLEETPEAK_MMA_SPARSE("m16n8k64.row.col.f32.e4m3.e4m3.f32")
};

}  // namespace mma

std::vector<Pipe> sm89_mma_pipes() { return {mma::pipe<mma::AdaFp8>(), mma::pipe<mma::AdaSparseFp8>()}; }

}  // namespace fleetpeak::kernels
