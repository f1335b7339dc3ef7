// A card's own past as a reference.
#pragma once

#include <string>
#include <vector>

#include "coordinator/judge/standards.h"
#include "coordinator/visit.h"

namespace fleetpeak::coordinator {

pb::Sighting sighting_of(const pb::Run& run, const pb::Node& node, const pb::Gpu& gpu);

/// "driver 570.86 to 580.95", and so on.
std::vector<std::string> changes_between(const pb::Sighting& then, const pb::Sighting& now);

/// What a card's earlier runs are to its results in this one.
struct CardPast {
  struct Best {
    std::string test;
    unsigned attempt = 0;
    pb::Baseline baseline;
  };
  std::vector<pb::Sighting> sightings;
  std::vector<Best> bests;
};

/// For each result, the best sound reading by the same kernel, at a like length, in these visits. The best,
/// because an average would sink with a card that decays.
CardPast past_of(const pb::Run& run, const pb::Gpu& gpu, std::vector<Visit> visits,
                 const Standards& standards, const std::string& driver = "");

/// Of a judged card: this result shows that its kernel, unproven so far, works on the architecture.
bool proves_kernel(const pb::Gpu& gpu, const pb::Result& result);

}  // namespace fleetpeak::coordinator
