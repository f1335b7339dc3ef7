#pragma once

#include "worker/child/node_tests.h"

namespace fleetpeak::worker {

/// The whole life of a child process: reads its job, does it, and exits.
[[noreturn]] void child_main(const std::vector<NodeTest>& tests_of_nodes = node_tests());

}  // namespace fleetpeak::worker
