// Who meets whom in each round of `network`.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "coordinator/judge/fabric.h"

namespace fleetpeak::coordinator {

/// The survey, in which all nodes have partners, and then the rounds for suspects.
unsigned most_rounds(std::size_t nodes, bool all_pairs);

/// Of the numbers below `count`: disjoint pairs, which differ from round to round as far as they can.
/// With `all_pairs`, each pair is in exactly one round of the survey. Rounds count from 1.
std::vector<Pair> survey_pairs(std::size_t count, unsigned round, bool all_pairs);

struct Pairing {
  bool survey = false;
  std::vector<std::pair<const pb::Node*, const pb::Node*>> pairs;
};

class Matchmaker {
 public:
  using IsLive = std::function<bool(const pb::Node&)>;

  /// Once the nodes have reported. The report goes on filling up, and outlives it.
  Matchmaker(const pb::Report& report, const Standards& standards);

  /// Disjoint pairs of live nodes. Nothing once there is no more to be learnt.
  std::optional<Pairing> pair_up(unsigned round, const IsLive& is_live) const;

 private:
  const pb::Report& report_;
  const Standards& standards_;
  /// The nodes that the survey pairs among themselves.
  std::vector<std::vector<const pb::Node*>> groups_;
  unsigned survey_rounds_ = 0;
};

}  // namespace fleetpeak::coordinator
