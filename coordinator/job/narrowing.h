// Which trials each round of a test on NCCL has. A group runs whole. If it falls short, its members meet in
// pairs, as in `network`, and it runs again without those that the pairs have named. If it still falls short,
// it is halved.
#pragma once

#include <list>
#include <optional>
#include <set>

#include "common/clock.h"
#include "coordinator/job/pairing.h"
#include "coordinator/job/trial_book.h"
#include "coordinator/judge/trial_rules.h"

namespace fleetpeak::coordinator {

unsigned most_nccl_rounds(Among among, std::size_t nodes, bool all_pairs);
/// Of the trials that only narrow a fault down.
double narrowing_seconds(const pb::Test& test);

class Narrowing {
 public:
  /// From the run's earlier tests.
  struct Known {
    /// The nodes' rails have been compared.
    bool rails = false;
    /// The hosts on which NCCL has more than sockets for each card.
    std::set<std::string> on_fast_network;
  };

  /// The book and the standards outlive it.
  Narrowing(TrialBook& book, pb::Test test, const Standards& standards, Known known);

  /// From the rounds that the book has closed. Empty once there is no more to be learnt.
  std::vector<PlannedTrial> next_round(const Matchmaker::IsLive& is_live);

 private:
  /// One group's way through the test.
  struct Course {
    enum class Step { begin, whole, pairs, halves, done };
    std::string name;
    /// By switch and name, without those that have been found at fault.
    std::vector<const pb::Node*> members;
    bool of_one_node = false;
    Step step = Step::begin;
    std::list<std::pair<LaneSet, Matchmaker>> lanes;
    unsigned pair_rounds = 0, wholes = 0;
    bool has_paired = false;
    Clock::time_point begun = Clock::now();
  };
  /// What the book shows at the start of a round.
  struct Outlook;

  void plan_whole(Course& course, std::vector<PlannedTrial>& trials) const;
  void add_lanes(Course& course, bool on_rail);
  bool plan_pairs(Course& course, const Matchmaker::IsLive& is_live, std::vector<PlannedTrial>& trials) const;
  void plan_halves(Course& course, Outlook& outlook, std::vector<PlannedTrial>& trials) const;
  void after_whole(Course& course, Outlook& outlook, std::vector<PlannedTrial>& trials);
  void after_pairs(Course& course, Outlook& outlook, std::vector<PlannedTrial>& trials) const;

  TrialBook& book_;
  pb::Test test_;
  const Standards& standards_;
  Known known_;
  std::list<Course> courses_;
};

}  // namespace fleetpeak::coordinator
