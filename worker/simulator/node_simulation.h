#pragma once

#include <functional>
#include <string>

#include "worker/measure/node_runner.h"
#include "worker/simulator/fleet.h"

namespace fleetpeak::worker {

/// `occasion` seeds the noise.
using NodeSimulation =
    std::function<pb::Result(const Fleet&, const NodeRequest&, const std::string& occasion)>;

/// Of a test in which a sound node reaches this figure. A fault `slow` or `wrong_result` that names the test
/// shows on its node, or in a test of a group, on every member.
NodeSimulation reaching(double figure);

}  // namespace fleetpeak::worker
