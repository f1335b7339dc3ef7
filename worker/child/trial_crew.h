// The children that work in one trial on one node.
#pragma once

#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "worker/child/process.h"

namespace fleetpeak::worker {

class TrialCrew {
 public:
  struct Place {
    pb::Job job;
    /// Over the worker's own.
    std::map<std::string, std::string> environment;
  };

  /// NCCL's rank 0 starts at once, and the others when its address is known.
  explicit TrialCrew(std::vector<Place> places);

  const pb::TrialOrder& order() const { return ranks_.front().place.job.seat().order(); }
  /// Empty until it is known.
  const std::string& address() const { return address_; }
  bool has_begun() const { return has_begun_; }
  bool has_trouble() const { return !trouble_.empty(); }
  bool is_finished() const;
  void add_children(std::vector<const Child*>& children) const;

  /// Takes what the children have sent, and holds them to their deadlines. Never waits long.
  void advance();
  /// Does nothing with an empty one.
  void introduce(const std::string& address);
  /// Each child is ended once it has shown whether it is the cause.
  void call_off(const std::string& why);
  void end_now(const std::string& why);

  /// Once it is finished.
  pb::Trial record() const;

 private:
  struct Rank {
    Place place;
    File log;
    std::optional<Child> child;
    Clock::time_point heard, stepped;
    bool has_pulse = false;
    pb::Event::Step step;
    std::optional<pb::Trial> record;
  };

  void start(Rank& rank);
  void read(Rank& rank);
  void watch(Rank& rank);
  void give_up(Rank& rank, pb::Trial::Blame blame, const std::string& trouble);
  double patience() const { return ranks_.front().place.job.plan().patience_seconds(); }

  std::list<Rank> ranks_;
  std::string address_, trouble_;
  bool has_begun_ = false;
  Clock::time_point made_ = Clock::now(), looked_ = made_, called_off_;
};

}  // namespace fleetpeak::worker
