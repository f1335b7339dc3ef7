#pragma once

#include <memory>

#include "worker/inspect/log_watch.h"

namespace fleetpeak::worker {

/// What a real node shows before any load.
struct FirstLook {
  pb::Node node;
  /// The inventory is CUDA's too.
  bool to_be_loaded = false;
  /// Without the site's checks.
  pb::Inspection inspection;
  std::shared_ptr<LogWatch> log;
};

FirstLook take_first_look(double patience_seconds, bool to_be_loaded);

}  // namespace fleetpeak::worker
