// The site's own programs. Only the node's own flags say which they are.
#pragma once

#include <string>

#include "proto/messages.h"

namespace fleetpeak::worker {

inline constexpr const char* usual_checks_folder = "/etc/fleetpeak/checks.d";

struct CheckOptions {
  /// Empty for the usual one, which need not exist.
  std::string folder;
  double seconds = 10;
};

/// Runs each executable file of the folder, all at once.
void run_site_checks(const CheckOptions& options, pb::Inspection& inspection);

}  // namespace fleetpeak::worker
