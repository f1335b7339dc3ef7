#pragma once

#include "worker/measure/card.h"

namespace fleetpeak::worker {

/// A real card for `p2p` alone, in a process whose CUDA_VISIBLE_DEVICES shows the `neighbours` in their
/// order. It is one of them.
std::unique_ptr<Card> open_linked_card(const pb::CardAddress& address, const CardAddresses& neighbours);

/// FLEETPEAK_COPY_TO_SELF: a card counts as its own peer, which runs the copy path where it has no other.
bool copies_to_itself();

}  // namespace fleetpeak::worker
