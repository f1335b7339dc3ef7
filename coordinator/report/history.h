// Runs, and cards across runs.
#pragma once

#include "coordinator/report/page.h"
#include "proto/history.pb.h"

namespace fleetpeak::coordinator {

void write_history(Page& page, const pb::History& history);
void write_history_csv(std::ostream& out, const pb::History& history);

}  // namespace fleetpeak::coordinator
