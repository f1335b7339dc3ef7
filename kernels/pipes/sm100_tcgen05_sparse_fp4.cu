// Sparse FP4 by tcgen05, which 10.0, 10.3 and 11.0 have and their families do not.
#include "kernels/pipes/sm100_tcgen05.cuh"

namespace fleetpeak::kernels {

std::vector<Pipe> sm100_tcgen05_sparse_fp4_pipes() { return {tcgen05::pipe<tcgen05::PairedSparseFp4>()}; }

}  // namespace fleetpeak::kernels
