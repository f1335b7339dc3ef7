// The tcgen05 kernels on a model of their instructions, for 9.0 and later. The model follows the PTX manual,
// so it checks the kernels' descriptors, addresses and barriers, but not our reading of the manual.
#pragma once

#include "kernels/pipes/families.h"

namespace fleetpeak::kernels::tcgen05 {

/// Each runs in one block or one pair alone. Anything that the manual forbids spoils its answer.
std::vector<Pipe> modelled_pipes();

/// Their products never report that they are done.
std::vector<Pipe> stuck_pipes();

/// A kernel for pairs without its products, so that it can run on all SMs.
Pipe idle_pair_pipe();

/// The heater of `screen`, for one turn. Its answer is right if it has multiplied, and as the manual allows.
Pipe modelled_heater();

struct ClusterKernel {
  int width;
  void (*entry)(PipeArguments);
};
/// Empty kernels, for clusters of several sizes.
std::vector<ClusterKernel> cluster_kernels();

}  // namespace fleetpeak::kernels::tcgen05
