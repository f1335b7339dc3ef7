#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <mutex>

#include "coordinator/judge/standards.h"
#include "coordinator/store/store.h"
#include "proto/fleet.pb.h"

namespace fleetpeak::coordinator {

struct FleetSettings {
  std::string database;
  SiteFiles files;
  double stale_hours = 0;
  /// 0 keeps every run.
  double retention_days = 0;
};

/// Keeps, judges and shows the runs of a whole fleet. All that it knows is in the store, so it can be killed
/// at any moment. Safe for any number of threads. A request that makes no sense throws InputError and changes
/// nothing.
class FleetCoordinator {
 public:
  FleetCoordinator(FleetSettings settings, const Standards& standards);

  void deliver(pb::Delivery delivery);
  pb::ReportPart judge_run(const pb::JudgeRequest& request);
  pb::Report stored_report(const std::string& typed_id);
  pb::History history(const pb::HistoryRequest& request);
  pb::Cleared clear(const pb::ClearRequest& request);

  /// With no choice: the real fleet, or the simulated one where there is no other.
  pb::Report fleet_view(std::optional<bool> simulated = {});
  std::vector<FleetHost> fleet_hosts();
  /// Aged, as in the view.
  std::optional<pb::Node> fleet_node(const FleetHost& host);
  void mark_handled(const FleetHost& host);

  /// Enters a run whose job has died in the view, or deletes one that is past retention. False if there was
  /// none.
  bool tidy();

 private:
  /// Returns once the change is on disk. Changes that arrive during one commit share the next.
  void change(const std::function<void()>& body);
  /// Against the fleet's latest cards, which are then its peers for good.
  pb::Report assess_among_fleet(const pb::Run& run, double reported_at);
  pb::ReportPart judge_stored(const pb::JudgeRequest& request);
  void note_open_failures(pb::Report& report);

  struct Change {
    const std::function<void()>* body;
    std::promise<void> done;
  };

  FleetSettings settings_;
  const Standards& standards_;
  std::mutex store_mutex_;
  Store store_;
  std::mutex queue_mutex_;
  std::vector<Change> queue_;
  bool committing_ = false;
  std::condition_variable turn_;
};

}  // namespace fleetpeak::coordinator
