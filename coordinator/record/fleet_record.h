#pragma once

#include <functional>

#include "coordinator/record/reading.h"
#include "coordinator/runs/assess.h"

namespace fleetpeak::coordinator {

/// All changes to the record of a fleet, be that a coordinator's or a local database. It keeps nothing
/// outside the store, and each call is one transaction. A request that makes no sense throws InputError.
class FleetRecord {
 public:
  /// Peers are no older than `stale_hours`. `now` is in seconds since 1970.
  FleetRecord(Store& store, double stale_hours, std::function<double()> now = unix_seconds);

  /// A run's first delivery says whether it came in time: it has no updates if nothing was measured yet.
  void deliver(const pb::Run& run, const SiteFiles& files, const std::vector<pb::Update>& updates);
  /// Judges a delivered run, and enters it unless it has tests to repeat. `stricter` is for the answer alone.
  pb::ReportPart judge_run(const pb::JudgeRequest& request, const Standards& standards,
                           const Standards* stricter = nullptr);

  /// For a caller that has the measurements at hand, and judges them itself.
  pb::RunContext context_of(const pb::Report& measured);
  void conclude(pb::Report& report, pb::RunContext context, const Standards& standards);

  /// Does one thing that has become due: enters a run whose job has died or that an older version left, or
  /// ends a waiver. False if there was none.
  bool catch_up();

  /// `by` goes into the defects' histories.
  pb::Cleared clear(const pb::ClearRequest& request, const std::string& by);
  pb::Cleared amend(const pb::Amendment& amendment, const std::string& by);

 private:
  struct Judged {
    pb::Report report;
    std::optional<pb::Report> by_stricter;
  };
  Judged judge_stored(StoredRun& stored, const Standards& standards, const Standards* stricter = nullptr);
  /// Gives the run its moments, and says when it ended.
  double place(StoredRun& stored, const pb::JudgeRequest& request);
  void enter(StoredRun& stored, pb::Report& report, double time, const Standards& standards);
  void enter_left_over(const std::string& run_id);

  Store& store_;
  double stale_hours_;
  std::function<double()> now_;
  /// Of the last run that was left over. The next most likely has the same files.
  std::optional<std::pair<SiteFiles, std::unique_ptr<Standards>>> last_standards_;
};

}  // namespace fleetpeak::coordinator
