// What the coordinator does about a verdict. Everything here is off unless asked for.
#pragma once

#include <atomic>
#include <map>
#include <string>
#include <vector>

#include "common/clock.h"
#include "coordinator/fleet/fleet_coordinator.h"

namespace fleetpeak::coordinator {

struct ActionSettings {
  bool slurm_drain = false;
  double max_drain_share = 0.1;
  /// A program and its arguments.
  std::vector<std::string> on_change;
  bool dry_run = false;
  bool act_on_simulated = false;
};

/// Works from the store and not from events, so that what was due when the coordinator died is done when it
/// is back.
class Actions {
 public:
  Actions(FleetCoordinator& fleet, ActionSettings settings) : fleet_(fleet), settings_(std::move(settings)) {}

  /// Acts on the nodes that have reported or been cleared since it last did, until `stop` says so.
  void catch_up(const std::function<bool()>& stop);
  /// Too large a share of the fleet fails for any to be drained.
  bool halted() const { return halted_; }

 private:
  void announce(const FleetHost& host, const pb::Node& node) const;
  /// False if it is to be tried again.
  bool settle_with_slurm(const pb::Node& node, bool may_drain) const;
  void mark_handled(const FleetHost& host);

  FleetCoordinator& fleet_;
  ActionSettings settings_;
  std::atomic<bool> halted_ = false;
  std::map<std::pair<bool, std::string>, Clock::time_point> retry_at_;
  /// A dry run leaves the store alone, so that all of it is still due when actions are turned on.
  std::map<std::pair<bool, std::string>, FleetHost> rehearsed_;
};

}  // namespace fleetpeak::coordinator
