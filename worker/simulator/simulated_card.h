// A card that answers at once with what a real one would show. Faults appear only as their physical signs.
#pragma once

#include "worker/measure/card.h"
#include "worker/simulator/fleet.h"

namespace fleetpeak::worker {

/// `occasion` seeds the noise, which differs from one run or attempt to the next. The fleet outlives the
/// card.
std::unique_ptr<Card> open_simulated_card(const Fleet& fleet, const pb::CardAddress& address,
                                          const CardAddresses& neighbours, const std::string& occasion);

}  // namespace fleetpeak::worker
