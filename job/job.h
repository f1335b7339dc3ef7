// `fleetpeak run`: the one place where a worker and a coordinator meet.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "coordinator/client/fleet_client.h"
#include "coordinator/judge/standards.h"
#include "coordinator/store/store.h"

namespace fleetpeak::job {

/// What every rank knows from its flags alone.
struct RunOptions {
  std::string suite = "quick";
  std::vector<std::string> only;
  std::optional<double> soak_seconds;
  bool all_pairs = false;
  std::string fleet_path;
  std::optional<std::string> expected_hosts;
  std::optional<unsigned> expected_gpus;
  std::optional<double> timeout_seconds;
};

/// The site's side of a run. Each may throw InputError, and only a rank that judges calls them.
struct Site {
  std::string database;
  /// Refuses an output that cannot be written.
  std::function<void()> check_output;
  std::function<coordinator::SiteFiles()> read_files;
  std::function<coordinator::Standards(const coordinator::SiteFiles&)> standards;
  /// Nothing where the run is kept in the database.
  std::function<std::optional<coordinator::FleetClient>()> connect;
  std::function<void(const pb::Report&)> show;
};

/// This rank's part of the job. Gives the exit status: the verdict on rank 0, and 0 on the others.
int run_job(const RunOptions& options, const Site& site);

}  // namespace fleetpeak::job
