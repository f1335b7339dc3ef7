// FP8 for a chip that may not have it in mma.sync. 9.0 and 10.x convert to FP16 and take 14 instructions for
// one.
#include "kernels/pipes/mma_sync.cuh"

namespace fleetpeak::kernels {
namespace mma {

struct PortableFp8 : Defaults {
  static constexpr std::string_view name = "mma.m16n8k32.e4m3.portable";
  // Few repeats, to fit the instruction cache. With 32, some SMs of a healthy H200 were 9% behind the others.
  static constexpr tensor::Problem problem = tile_of(formats::e4m3, formats::f32, 4, 12, 8);
  static constexpr bool may_be_emulated = true;
  FLEETPEAK_MMA_16_ROWS("m16n8k32.row.col.f32.e4m3.e4m3.f32")
};

}  // namespace mma

std::vector<Pipe> sm90_mma_fp8_pipes() { return {mma::pipe<mma::PortableFp8>()}; }

}  // namespace fleetpeak::kernels
