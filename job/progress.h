#pragma once

#include <future>

#include "coordinator/job/session.h"

namespace fleetpeak::job {

/// Shows a long run's progress on standard error for as long as it lives: a bar on a terminal, and
/// elsewhere a plain line now and then.
class ProgressDisplay {
 public:
  explicit ProgressDisplay(coordinator::Session& session);
  ~ProgressDisplay();

 private:
  std::promise<void> stop_;
  std::future<void> painter_;
};

}  // namespace fleetpeak::job
