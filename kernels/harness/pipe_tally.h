// Turns the records of a pipe's launches into a measurement. Needs no GPU.
#pragma once

#include <map>
#include <set>
#include <span>

#include "kernels/runtime/measurement.h"
#include "kernels/runtime/records.h"

namespace fleetpeak::kernels {

/// One record for each block, and as many blocks as the device has SMs.
using Launch = std::span<const SmRecord>;

/// The answer that most SMs gave.
std::uint64_t commonest_answer(Launch launch);

/// The time of the launch's median SM. That is 0 if it has left no record.
double sm_seconds(Launch launch);
/// The cycles of all SMs over their nanoseconds; 0 if the launch was too short for the timer.
double launch_clock_mhz(Launch launch);

class PipeTally {
 public:
  explicit PipeTally(double ops_per_sm) : ops_per_sm_(ops_per_sm) {}

  /// Holds every SM's answer to `expected`, which comes from `source`.
  void check(Launch launch, std::uint64_t expected, std::string_view source);

  /// Takes the times of those launches in which every SM ran one block from start to end. Returns how long
  /// all the launches would have taken with the card to themselves, if there was such a launch.
  std::optional<double> time(const std::vector<Launch>& batch);

  /// Its `launches` is 0, and there are no figures, if no launch could be timed.
  Measurement measurement() const;

 private:
  double ops_per_sm_;
  std::vector<double> values_;
  std::map<int, std::vector<double>> ops_per_clock_by_sm_;
  double cycles_ = 0;
  double nanoseconds_ = 0;
  int answers_ = 0;
  int wrong_answers_ = 0;
  std::set<int> wrong_sms_;
  std::string first_wrong_;
};

}  // namespace fleetpeak::kernels
