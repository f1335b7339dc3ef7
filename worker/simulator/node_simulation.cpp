#include "worker/simulator/node_simulation.h"

#include <algorithm>

#include "common/hostlist.h"
#include "worker/simulator/dice.h"

namespace fleetpeak::worker {

NodeSimulation reaching(double figure) {
  return [figure](const Fleet& fleet, const NodeRequest& request, const std::string& occasion) {
    const std::string& hosts = request.members.empty() ? request.host : request.members;
    double loss = 0;
    pb::Result result;
    result.set_verified(true);
    for (const std::string& host : expand_hostlist(hosts)) {
      for (const Fault& fault : fleet.hosts.at(host).faults) {
        if (std::ranges::count(fault.tests, request.test) == 0) continue;
        if (fault.kind == pb::SLOW) loss = std::max(loss, fault.loss);
        if (fault.kind == pb::WRONG_RESULT) result.set_verified(false);
      }
    }
    result.set_value(figure * (1 - loss) *
                     (1 + 0.003 * Dice(fleet.seed).of(hosts).of(request.test).of(occasion).normal()));
    return result;
  };
}

}  // namespace fleetpeak::worker
