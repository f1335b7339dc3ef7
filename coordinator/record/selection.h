// What an operator has named: hosts, a card, or defects.
#pragma once

#include "coordinator/store/fleet.h"

namespace fleetpeak::coordinator {

struct Selection {
  bool simulated = false;
  /// Whole nodes, by the view's names.
  std::vector<std::string> hosts;
  /// Or cards, by UUID. Those of a serial may be several.
  std::vector<std::string> uuids;
  /// Or defects.
  std::vector<std::string> ids;

  bool covers(const pb::Defect& defect) const;
};

/// A real node comes before a simulated one of its name, unless `simulated` is set. Throws InputError.
Selection select_subject(FleetStore& fleet, const std::string& typed, bool simulated = false);

/// Ids with commas between them. Throws InputError.
std::vector<pb::Defect> select_defects(FleetStore& fleet, const std::string& typed);

/// Closed ones too, in the order of their ids.
std::vector<pb::Defect> defects_of(FleetStore& fleet, const Selection& selection);

}  // namespace fleetpeak::coordinator
