// Which of a node's cards a defect is about.
#pragma once

#include <vector>

#include "proto/defects.pb.h"
#include "proto/messages.h"

namespace fleetpeak::coordinator {

/// A card that would not give its UUID.
bool is_stand_in(const std::string& uuid);

/// The two are one board, cut into MIG slices in different ways. A serial alone does not show that, since the
/// two GPUs of some modules share theirs.
bool is_same_board(const pb::Defect& defect, const pb::Gpu& gpu);

/// The defect's own card, or else the slices of its board. Of one whose card has left, what is in its slot.
std::vector<const pb::Gpu*> carriers_of(const pb::Defect& defect, const pb::Node& node);

}  // namespace fleetpeak::coordinator
