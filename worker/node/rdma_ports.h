#pragma once

#include <filesystem>

#include "proto/messages.h"

namespace fleetpeak::worker {

/// Adds the InfiniBand and RoCE ports that could carry jobs. True if it has left out some that manage the
/// node's own NVSwitches, as on HGX B200 and B300.
bool add_rdma_ports(const std::filesystem::path& root, pb::Inspection& inspection);

}  // namespace fleetpeak::worker
