// Which adapter is each card's own. Left to itself, NCCL goes round a port that is down, and a lone card
// takes its neighbour's adapter too.
#pragma once

#include <filesystem>

#include "proto/messages.h"
#include "worker/fabric/nccl_settings.h"

namespace fleetpeak::worker {

/// Gives each of the setup's cards the nearest port that no other card has, as far as there are enough, and
/// lists the ports that are left.
void match_rails(const pb::Inspection& inspection, const Settings& settings,
                 const std::filesystem::path& root, pb::NcclSetup& setup);

}  // namespace fleetpeak::worker
