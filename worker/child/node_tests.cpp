#include "worker/child/node_tests.h"

namespace fleetpeak::worker {

// A row for each, as in docs/architecture.md.
std::vector<NodeTest> node_tests() { return {}; }

}  // namespace fleetpeak::worker
