// Who meets whom in each round of `network`, and in each lane of a test on NCCL.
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

/// Of stations in the order of these switches: pairs in which each switch meets as many others as it can.
/// Empty with fewer than two switches.
std::vector<Pair> pairs_across(const std::vector<std::string>& leaves);

struct Pairing {
  bool survey = false;
  /// Only what they were made with is set.
  std::vector<std::pair<const Station*, const Station*>> pairs;
};

class Matchmaker {
 public:
  using IsLive = std::function<bool(const pb::Node&)>;

  /// `look` gives the same stations each time, whose exchanges go on filling up where they are.
  Matchmaker(std::function<Fabric()> look, bool all_pairs);

  /// Disjoint pairs of live nodes. Nothing once there is no more to be learnt.
  std::optional<Pairing> pair_up(unsigned round, const IsLive& is_live) const;

 private:
  std::function<Fabric()> look_;
  bool all_pairs_;
  std::vector<Station> stations_;
  /// The stations that the survey pairs among themselves.
  std::vector<std::vector<std::size_t>> groups_;
  unsigned survey_rounds_ = 0;
};

}  // namespace fleetpeak::coordinator
