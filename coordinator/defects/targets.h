// What a retest has to do to close a defect, worked out from the run that showed it.
#pragma once

#include "proto/defects.pb.h"
#include "proto/messages.h"

namespace fleetpeak::coordinator {

/// Where a finding was made. A finding of a node has no card, and one of a group no node.
struct Source {
  const pb::Run& run;
  const pb::Node* node = nullptr;
  const pb::Gpu* gpu = nullptr;
};

/// Asks for what would have shown this finding, besides what the defect asked for already.
void add_targets(const pb::Finding& finding, const Source& source, pb::Defect& defect);
/// Likewise for all that another defect asks for.
void add_targets(const pb::Defect& other, pb::Defect& defect);

/// Whether the reading has this field of `Target.needs`.
bool has_need(const std::string& field, const pb::Gpu& gpu, const pb::Result* result);
bool has_need(const std::string& field, const pb::Network& network);

/// Whole cards, however they are sliced, that gave a result. Display cards do not count.
unsigned cards_loaded(const pb::Node& node);

}  // namespace fleetpeak::coordinator
