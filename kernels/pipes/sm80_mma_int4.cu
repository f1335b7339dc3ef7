// INT4 on 8.x. It has a file of its own because later chips have no such pipe to build it for.
#include "kernels/pipes/mma_sync.cuh"

namespace fleetpeak::kernels {
namespace mma {

struct AmpereInt4 : Defaults {
  static constexpr std::string_view name = "mma.m16n8k64.s4";
  static constexpr tensor::Problem problem = tile_of(formats::s4, formats::s32, 3, 30);
  FLEETPEAK_MMA_16_ROWS("m16n8k64.row.col.s32.s4.s4.s32")
};

struct AmpereSparseInt4 : Defaults {
  static constexpr std::string_view name = "mma.sp.m16n8k128.s4";
  static constexpr tensor::Problem problem = tensor::sparse(AmpereInt4::problem);
  FLEETPEAK_MMA_SPARSE("m16n8k128.row.col.s32.s4.s4.s32")
};

}  // namespace mma

std::vector<Pipe> sm80_mma_int4_pipes() {
  return {mma::pipe<mma::AmpereInt4>(), mma::pipe<mma::AmpereSparseInt4>()};
}

}  // namespace fleetpeak::kernels
