// What Linux knows of the machine around the cards.
#pragma once

#include <filesystem>

#include "proto/messages.h"
#include "worker/node/files.h"

namespace fleetpeak::worker {

/// Once the inspection has its ports.
void add_host_state(const std::filesystem::path& root, bool has_switch_ports, pb::Inspection& inspection);

/// Nothing where the host's processes are hidden, as in most containers.
std::optional<bool> is_running(const std::string& program, const std::filesystem::path& root);
inline constexpr const char* processes_hidden = "the host's processes cannot be seen from here";

}  // namespace fleetpeak::worker
