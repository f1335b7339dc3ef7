// INT8 by tcgen05, which 10.0 and 11.0 have and their families do not.
#include "kernels/pipes/sm100_tcgen05.cuh"

namespace fleetpeak::kernels {

std::vector<Pipe> sm100_tcgen05_int8_pipes() {
  return {tcgen05::pipe<tcgen05::BlackwellInt8>(), tcgen05::pipe<tcgen05::PairedSparseInt8>()};
}

}  // namespace fleetpeak::kernels
