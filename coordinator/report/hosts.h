#pragma once

#include <string>
#include <vector>

#include "proto/messages.h"

namespace fleetpeak::coordinator {

/// The hosts that are "failing", "passing" (with or without warnings) or "untested". Names that a shell or a
/// launcher would take for anything but one host are left out, with a warning.
std::vector<std::string> hosts_that_are(const std::string& state, const pb::Report& report);

}  // namespace fleetpeak::coordinator
