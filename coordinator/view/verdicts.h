// A node's verdict in the fleet view: from its defects, and from how recently each test has covered it.
#pragma once

#include <string>
#include <vector>

#include "proto/defects.pb.h"
#include "proto/messages.h"

namespace fleetpeak::coordinator {

struct Freshness {
  double stale_hours = 48;
  /// Those that a sweep runs. A card must have had each of them as recently as that.
  std::vector<std::string> tests;
  /// No operator has named them, so a node's sweeps may well have only some. Those that it has had count.
  bool assumed = false;
  /// The sweeps are inspections alone.
  bool by_inspection = false;
};

/// Of one that is not closed.
pb::Finding finding_of(const pb::Defect& defect);

/// Gives a node's entry and its cards the findings of their defects, and their verdicts.
void show_defects(pb::Node& entry, const std::vector<pb::Defect>& defects);

/// Then gives them their ages, finds what is stale, and takes out what only the record needs.
void show_ages(pb::Node& entry, double now, const Freshness& freshness);

}  // namespace fleetpeak::coordinator
