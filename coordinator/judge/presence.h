// Which cards a node has.
#pragma once

#include <string>
#include <vector>

#include "proto/messages.h"

namespace fleetpeak::coordinator {

/// It is there to drive a screen, as in a DGX Station, and does not count as one of the node's GPUs.
bool is_display_card(const pb::Node& node, const pb::Gpu& gpu);

/// By bus id, without display cards. Those on the bus, where that can be read: a job may be allotted only
/// some.
std::vector<std::string> present_cards(const pb::Node& node);

/// Of those: the ones that the node's record has a card for.
std::size_t listed_cards(const pb::Node& node);

/// It is on the bus, and the driver that works for other cards of the node could not start it.
bool failed_its_probe(const pb::Node& node, const pb::Gpu& gpu);

}  // namespace fleetpeak::coordinator
