#pragma once

#include <string>

#include "coordinator/judge/places.h"

namespace fleetpeak::coordinator {

/// Slurm's topology.conf, or a CSV with a column `host` and a column for each kind of group. Throws
/// InputError.
Topology parse_topology(const std::string& text, const std::string& source);
/// Empty for an empty path.
Topology read_topology(const std::string& path);

}  // namespace fleetpeak::coordinator
