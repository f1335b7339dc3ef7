// Which node of the fleet view a report is about. A name is only a hint, and the cards decide.
#pragma once

#include <set>

#include "coordinator/store/fleet.h"

namespace fleetpeak::coordinator {

struct Identity {
  /// The name that the view has for it, which may be another spelling.
  std::string host;
  /// Where its cards were last seen, if that is under another name.
  std::string former;
  /// Of a name that is new: the nodes that it could be short or long for.
  std::set<std::string> namesakes;
};

Identity identify(FleetStore& fleet, bool simulated, const pb::Node& reported);

/// The node that an operator means, by any spelling of its name. Empty if there is none, or more than one.
std::string find_host(FleetStore& fleet, bool simulated, const std::string& typed);

/// The report has none of the cards on record, and others in their place.
bool has_other_cards(const pb::Node& entry, const pb::Node& reported);

/// The cards that gave their UUIDs, also in a run that did not test them.
std::vector<std::string> uuids_of(const pb::Node& reported);

}  // namespace fleetpeak::coordinator
