// Counts the SMs' votes, and turns a screen's launches into a measurement in bounded memory. Needs no GPU.
#pragma once

#include <map>

#include "kernels/harness/pipe_tally.h"

namespace fleetpeak::kernels {

struct Vote {
  /// That of more than half of the blocks. Absent also where a block gave none.
  std::optional<std::uint64_t> answer;
  std::set<int> outvoted;
};
Vote vote_on(Launch launch);

/// One launch of a unit that has ended.
struct CountedLaunch {
  /// Its place among the tally's units.
  std::size_t unit = 0;
  std::uint64_t seed = 0;
  bool at_full_load = false;
  double at_seconds = 0;
  /// Of one block.
  double operations = 0;
  Launch records;
};

class ScreenTally {
 public:
  /// `blank` says what the screen is, and names its units.
  ScreenTally(Screening blank, int sms) : screening_(std::move(blank)), sms_(sms) {}

  /// True if it has shown a miscount that is new, and is to be repeated now.
  bool count(const CountedLaunch& launch);
  /// Takes a repeat of the latest launch for which `count` was true.
  void count_repeat(Launch records);
  void end_round();

  bool is_right() const { return screening_.miscounts.empty(); }
  Measurement measurement(double seconds, int turns) const;

 private:
  struct MeanClock {
    double mhz = 0;
    double weight = 0;
    std::optional<double> mean() const { return weight > 0 ? std::optional(mhz / weight) : std::nullopt; }
  };
  void note_miscount(const CountedLaunch& launch, std::optional<int> sm);

  Screening screening_;
  int sms_;
  /// By unit, of all its launches so far.
  std::vector<std::uint64_t> digests_ = std::vector<std::uint64_t>(screening_.units.size());
  /// By unit, the round in which it first ran.
  std::map<std::size_t, std::uint64_t> first_rounds_;
  std::set<int> wrong_sms_;
  /// The first miscount of the launch that is being repeated, and the answer that won there.
  std::size_t first_repeated_ = 0;
  std::optional<std::uint64_t> repeated_answer_;
  std::uint64_t whole_launches_ = 0;
  MeanClock full_;
  MeanClock light_;
};

}  // namespace fleetpeak::kernels
