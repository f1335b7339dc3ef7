#pragma once

#include "cli/options.h"
#include "coordinator/record/fleet_record.h"

namespace fleetpeak::cli {

/// --stale-hours and --fresh-suite.
struct FreshnessOptions {
  double stale_hours = coordinator::Freshness().stale_hours;
  std::string suite;

  void add_to(CLI::App& command);
  coordinator::Freshness read() const;
};

/// The record of a fleet, be it a coordinator's or in a local database.
class Record {
 public:
  /// The options must outlive it.
  Record(const RemoteOptions& remote, const StoreOptions& store) : remote_(remote), store_(store) {}

  pb::Report view(const pb::ReportRequest& request, const FreshnessOptions& freshness) const;
  pb::Defects defects(const pb::DefectsRequest& request) const;
  pb::Cleared clear(pb::ClearRequest request) const;
  pb::Cleared amend(pb::Amendment amendment) const;

 private:
  template <typename Use>
  auto locally(coordinator::Store::Mode mode, Use use) const;

  const RemoteOptions& remote_;
  const StoreOptions& store_;
};

/// --db and --coordinator, for the commands that work on the record.
struct RecordOptions {
  RemoteOptions remote;
  StoreOptions store;
  Record record{remote, store};

  void add_to(CLI::App& command);
};

}  // namespace fleetpeak::cli
