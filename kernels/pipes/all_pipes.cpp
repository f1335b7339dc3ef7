#include "kernels/pipes/families.h"

namespace fleetpeak::kernels {

std::vector<Pipe> all_pipes() {
  // The build leaves out what its toolkit is too old for.
  const auto families = {
      scalar_pipes(),        sm70_mma_pipes(),           sm75_mma_pipes(),
      sm80_mma_pipes(),      sm80_mma_int4_pipes(),      sm90_mma_pipes(),
      sm90_wgmma_pipes(),
#ifdef FLEETPEAK_HAS_FP8_MMA
      sm89_mma_pipes(),      sm90_mma_fp8_pipes(),
#endif
#ifdef FLEETPEAK_HAS_BLACKWELL
      sm100_tcgen05_pipes(), sm100_tcgen05_int8_pipes(), sm100_tcgen05_sparse_fp4_pipes(),
      sm120_mma_pipes(),     sm120_mma_sparse_pipes(),
#endif
#ifdef FLEETPEAK_HAS_BLACKWELL_ULTRA
      sm103_tcgen05_pipes(),
#endif
  };
  std::vector<Pipe> pipes;
  for (const std::vector<Pipe>& family : families) pipes.insert(pipes.end(), family.begin(), family.end());
  return pipes;
}

}  // namespace fleetpeak::kernels
