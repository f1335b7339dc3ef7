// What a report's page holds, and what a large fleet's leaves out to stay small.
#pragma once

#include <functional>
#include <string>

#include "proto/fleet.pb.h"
#include "proto/messages.h"

namespace fleetpeak::coordinator::html {

/// Answers as `fleetpeak history` would. Empty where there is no store.
using HistorySource = std::function<pb::History(const pb::HistoryRequest&)>;

/// The JSON that page/data.js reads.
std::string page_content(const pb::Report& report, const pb::Defects& defects, const HistorySource& history);

}  // namespace fleetpeak::coordinator::html
