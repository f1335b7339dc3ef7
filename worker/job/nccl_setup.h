// What a node has for the tests on NCCL.
#pragma once

#include <optional>
#include <string>

#include "proto/messages.h"
#include "worker/inspect/first_look.h"
#include "worker/simulator/fleet.h"

namespace fleetpeak::worker {

/// `library` is where NCCL is; empty for the usual places.
pb::NcclSetup real_nccl_setup(const FirstLook& look, const pb::Plan& plan, const std::string& library);
pb::NcclSetup simulated_nccl_setup(const Fleet& fleet, const pb::Node& node);

}  // namespace fleetpeak::worker
