// Which runner and which simulation serve each test of a node or of a group.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "worker/measure/node_runner.h"
#include "worker/simulator/node_simulation.h"

namespace fleetpeak::worker {

struct NodeTest {
  std::string name;
  NodeRunner* run;
  NodeSimulation simulate;
};

/// Without `network` and the tests on NCCL, which have rounds of their own.
std::vector<NodeTest> node_tests();

}  // namespace fleetpeak::worker
