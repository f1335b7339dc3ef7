// "Why is my job slow on these nodes?"
#pragma once

#include <string>
#include <vector>

#include "coordinator/report/page.h"

namespace fleetpeak::coordinator {

/// Leaves the report with only these nodes, and the findings on groups that they are in. Each gets its
/// slowest card and link, by the whole report's medians. A host that it lacks is untested.
void keep_nodes(pb::Report& report, const std::vector<std::string>& hosts);

/// The slowest first. Nothing unless `keep_nodes` has been at the report.
void write_ranking(Page& page, const pb::Report& report, bool all);

}  // namespace fleetpeak::coordinator
