// The site's settings of NCCL, read as NCCL reads them.
#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace fleetpeak::worker {

using Settings = std::map<std::string, std::string>;

/// The environment's, over those of NCCL_CONF_FILE or else ~/.nccl.conf, over those of /etc/nccl.conf.
Settings nccl_settings(const Settings& environment, const std::filesystem::path& root);

/// Whether NCCL may use this RDMA port, such as "mlx5_0:1".
bool may_use_port(const Settings& settings, const std::string& port);

}  // namespace fleetpeak::worker
