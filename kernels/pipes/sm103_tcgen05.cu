// FP4 with K = 96, which 10.3 alone has.
#include "kernels/pipes/sm100_tcgen05.cuh"

namespace fleetpeak::kernels {

std::vector<Pipe> sm103_tcgen05_pipes() { return {tcgen05::pipe<tcgen05::PairedFp4>()}; }

}  // namespace fleetpeak::kernels
