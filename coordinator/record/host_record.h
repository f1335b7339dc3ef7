#pragma once

#include <list>
#include <map>

#include "coordinator/store/fleet.h"

namespace fleetpeak::coordinator {

/// A node of the fleet view with all of its defects, to be changed together. With no host, the groups'
/// defects.
class HostRecord {
 public:
  HostRecord(FleetStore& store, bool is_simulated, const std::string& host);

  pb::Node& node() { return entry.node; }
  /// Takes over a defect of another host, or gives a new one its id.
  pb::Defect& add(pb::Defect defect);
  /// Writes the defects that have changed.
  void save_defects();
  /// And then the node, if it is `known`, with its verdict.
  void save() &&;

  FleetStore& fleet;
  const bool simulated;
  /// It is in the fleet view.
  bool known = false;
  FleetNode entry;
  /// Closed ones too.
  std::list<pb::Defect> defects;

 private:
  bool was_known_ = false;
  std::map<std::string, std::string> stored_;
};

}  // namespace fleetpeak::coordinator
