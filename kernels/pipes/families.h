// The kernels of the table's pipes, a list for each file.
#pragma once

#include <vector>

#include "kernels/harness/pipe.h"
#include "kernels/pipes/tensor_workload.h"

namespace fleetpeak::kernels {

/// A tensor pipe from a definition with a `name` and a `problem`.
template <class Definition>
Pipe tensor_pipe(void (*entry)(PipeArguments)) {
  return {Definition::name,
          entry,
          Definition::problem.threads,
          Definition::problem.ops_per_pass(),
          [](std::uint64_t seed) { return tensor::exact_workload(Definition::problem, seed); },
          [](std::uint64_t seed) { return tensor::random_workload(Definition::problem, seed); },
          Definition::problem.operand};
}

std::vector<Pipe> scalar_pipes();
std::vector<Pipe> sm70_mma_pipes();
std::vector<Pipe> sm75_mma_pipes();
std::vector<Pipe> sm80_mma_pipes();
std::vector<Pipe> sm80_mma_int4_pipes();
std::vector<Pipe> sm89_mma_pipes();
std::vector<Pipe> sm90_mma_pipes();
std::vector<Pipe> sm90_mma_fp8_pipes();
std::vector<Pipe> sm90_wgmma_pipes();
std::vector<Pipe> sm100_tcgen05_pipes();
std::vector<Pipe> sm100_tcgen05_int8_pipes();
std::vector<Pipe> sm100_tcgen05_sparse_fp4_pipes();
std::vector<Pipe> sm103_tcgen05_pipes();
std::vector<Pipe> sm120_mma_pipes();
std::vector<Pipe> sm120_mma_sparse_pipes();

/// Those of this build, whichever chip they are for.
std::vector<Pipe> all_pipes();

}  // namespace fleetpeak::kernels
