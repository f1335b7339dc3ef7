// What the driver, the kernel log and the ports of a simulated node would tell.
#pragma once

#include <string>

#include "worker/simulator/fleet.h"

namespace fleetpeak::worker {

/// A node whose faults have changed has been rebooted.
pb::Inspection simulated_inspection(const Fleet& fleet, const std::string& host);
/// Has the Xids that the plan's tests provoke.
pb::Inspection simulated_inspection_after(const Fleet& fleet, const std::string& host, const pb::Plan& plan,
                                          unsigned stage);

}  // namespace fleetpeak::worker
