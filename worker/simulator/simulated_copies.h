// `p2p` between the simulated cards of a node.
#pragma once

#include "worker/measure/card.h"
#include "worker/simulator/simulated_node.h"

namespace fleetpeak::worker {

Reading simulated_copies(const Slot& own, const std::vector<Slot>& neighbours, Dice& noise);

}  // namespace fleetpeak::worker
