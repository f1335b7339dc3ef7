// How runs and operators change the fleet view, and which of its cards serve as a run's peers.
#pragma once

#include <string>
#include <vector>

#include "coordinator/store/store.h"

namespace fleetpeak::coordinator {

/// Picks, from the fleet's latest results since then, the cards that this run is compared with for good.
void choose_peers(Store& store, const pb::Report& measured, double not_before);

/// Brings the view up to date with a judged run that ended then, in seconds since 1970.
void enter_in_view(Store& store, const pb::Report& report, double reported_at);

/// Clears a host's or card's failures, or takes it out of the view, and says what it did. Throws InputError.
std::vector<std::string> clear_in_view(Store& store, const std::string& subject, bool forget);

}  // namespace fleetpeak::coordinator
