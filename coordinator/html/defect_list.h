#pragma once

#include <string>

#include "proto/defects.pb.h"
#include "proto/messages.h"

namespace fleetpeak::coordinator::html {

/// A list with an item for each defect and its history, which needs no script. `root` is the relative address
/// of the coordinator's first page, or empty for a file. With `with_sheets`, the page has a view of each node
/// and card.
std::string defect_list(const pb::Defects& defects, const std::string& root, bool with_sheets);

/// The section of a report's page; empty for a run whose nodes had none.
std::string defects_section(const pb::Report& report, const pb::Defects& defects, const std::string& root);

/// Those that a report's page has room for.
pb::Defects shown_defects(pb::Defects defects);

}  // namespace fleetpeak::coordinator::html
