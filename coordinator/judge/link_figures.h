// What a card's or a node's links come to, for holding a repair to what the fault fell short of.
#pragma once

#include "proto/messages.h"

namespace fleetpeak::coordinator {

/// By `p2p`.
pb::LinkFigures link_figures(const pb::Gpu& gpu);
/// By `network`, once it has been judged.
pb::LinkFigures link_figures(const pb::Network& network);
/// By a test of the node's own, once it has been judged.
pb::LinkFigures link_figures(const pb::Result& of_node);

bool reaches(const pb::LinkFigures& figures, const pb::LinkFigures& target);
/// Takes the higher of each figure.
void raise_to(pb::LinkFigures& figures, const pb::LinkFigures& other);

}  // namespace fleetpeak::coordinator
