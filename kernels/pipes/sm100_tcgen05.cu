// The tcgen05 kernels that every chip of the families 10.x and 11.x can run.
#include "kernels/pipes/sm100_tcgen05.cuh"

namespace fleetpeak::kernels {

std::vector<Pipe> sm100_tcgen05_pipes() {
  using namespace tcgen05;
  return {pipe<BlackwellTf32>(),    pipe<BlackwellFp16>(),    pipe<BlackwellFp16Acc16>(),
          pipe<BlackwellBf16>(),    pipe<BlackwellFp8>(),     pipe<BlackwellFp4>(),
          pipe<PairedSparseTf32>(), pipe<PairedSparseFp16>(), pipe<PairedSparseFp16Acc16>(),
          pipe<PairedSparseBf16>(), pipe<PairedSparseFp8>()};
}

}  // namespace fleetpeak::kernels
