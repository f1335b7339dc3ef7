// Self-contained HTML. Whatever it is given stays text.
#pragma once

#include <ostream>
#include <string>

#include "coordinator/html/content.h"

namespace fleetpeak::coordinator::html {

/// `root` is the relative address of the fleet coordinator's first page; empty for a file.
void write_report(std::ostream& out, const pb::Report& report, const HistorySource& history,
                  const std::string& root = "");

/// A fleet coordinator's list of runs, the latest first. With `more`, it links to a longer one.
void write_run_list(std::ostream& out, const pb::History& history, bool more);

}  // namespace fleetpeak::coordinator::html
