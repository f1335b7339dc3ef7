// Which cards this node has, from CUDA and NVML, each asked in a child process under a deadline.
#pragma once

#include <fleetpeak/peaks.hpp>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "proto/messages.h"

namespace fleetpeak::worker {

/// Unless the cards are `to_be_loaded`, CUDA is not asked, and all that NVML shows are listed.
pb::Node take_inventory(double patience_seconds, bool to_be_loaded);

/// The cards that CUDA shows here. Throws std::runtime_error with the cause where there are none.
std::vector<peaks::Device> local_devices();

/// Gives their bus ids to the cards that NVML lists but cannot reach, where those follow from the cards that
/// the driver has taken and NVML has named.
void place_unreached_cards(pb::Node& nvml, const std::vector<std::string>& drivers_cards);

/// Asks CUDA about each of these UUIDs with all other cards hidden.
using AskAlone = std::function<std::vector<pb::Node>(const std::vector<std::string>& uuids)>;

/// Joins the two views by UUID. A card that only NVML lists is out of scope if `visible_devices`
/// (CUDA_VISIBLE_DEVICES) may hide it. Otherwise it is asked about alone, because one lost card, or one
/// in MIG mode, makes CUDA hide the healthy ones. A card on the bus that no job could use is always listed.
pb::Node join_inventory(const pb::Node& cuda, pb::Node nvml,
                        const std::optional<std::string>& visible_devices, const AskAlone& ask_alone);

}  // namespace fleetpeak::worker
