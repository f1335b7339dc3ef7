#pragma once

#include <optional>

#include "coordinator/job/session.h"
#include "job/job.h"
#include "worker/simulator/fleet.h"

namespace fleetpeak::job {

/// What the flags and files of a run come to. The ranks' hosts are not yet filled in.
struct RunPlan {
  coordinator::SessionSetup setup;
  std::optional<worker::Fleet> fleet;
};

/// Throws InputError.
RunPlan plan_run(const RunOptions& options, const coordinator::SiteFiles& files, Clock::time_point started,
                 int ranks);

/// How long anything may be silent before it counts as stuck. Every rank works it out from its flags alone.
double patience_seconds(const RunOptions& options);
/// How long the ranks may take to start.
double start_seconds(const RunOptions& options);

}  // namespace fleetpeak::job
