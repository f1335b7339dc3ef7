// What the coordinator does about the defects. Everything here is off unless asked for.
#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <map>
#include <string>
#include <vector>

#include "common/clock.h"
#include "coordinator/actions/scheduler.h"
#include "coordinator/fleet/fleet_coordinator.h"

namespace fleetpeak::coordinator {

struct ActionSettings {
  bool slurm_drain = false;
  bool kubernetes_cordon = false;
  KubernetesSettings kubernetes;
  bool drain_driver_errors = false;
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
  /// Acts on the nodes that have changed since it last did, until its argument says stop.
  using Chore = std::function<void(const std::function<bool()>&)>;

  /// Throws InputError.
  Actions(FleetCoordinator& fleet, ActionSettings settings);

  /// Each is for a thread of its own, so that none waits for another.
  std::vector<Chore> chores();
  /// Too large a share of the fleet fails for any to be drained.
  bool halted() const { return halted_; }

 private:
  /// One kind of action.
  struct Lane {
    std::string name;
    /// Null for --on-change.
    std::unique_ptr<Scheduler> scheduler;
    std::map<std::string, Clock::time_point> retry_at;
    /// A dry run leaves the store alone, so that all of it is still due when actions are turned on.
    std::map<std::string, ActionProgress> rehearsed;
    /// The store's revision when all was last done that could be.
    std::int64_t revision = -1;
    bool was_halted = false;
  };

  void catch_up(Lane& lane, const std::function<bool()>& stop);
  void announce_changes(Lane& lane, std::vector<FleetHost> hosts, const std::function<bool()>& stop);
  void settle_nodes(Lane& lane, std::vector<FleetHost> hosts, const std::function<bool()>& stop);
  Settled settle_node(Scheduler& scheduler, FleetHost& host, bool may_drain);
  bool is_out(const FleetHost& host) const;
  void mark_handled(Lane& lane, const FleetHost& host);

  FleetCoordinator& fleet_;
  ActionSettings settings_;
  std::list<Lane> lanes_;
  std::atomic<bool> halted_ = false;
};

}  // namespace fleetpeak::coordinator
