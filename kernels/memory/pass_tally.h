// Turns the records of a bandwidth test into a measurement. Needs no GPU.
#pragma once

#include "kernels/runtime/measurement.h"
#include "kernels/runtime/records.h"

namespace fleetpeak::kernels {

/// From the first block's start to the last one's end; 0 for a pass that has left no record.
double pass_seconds(const PassRecord& record);

/// The sum of the first `words` words of the pattern.
std::uint64_t pattern_sum(std::uint64_t words, std::uint64_t salt);

class PassTally {
 public:
  /// Takes what a checking pass found in `bytes` that should hold the pattern with this salt, and
  /// that it read so many times.
  void check(const PassRecord& record, std::size_t bytes, std::uint64_t salt, std::size_t passes = 1);
  void time(std::size_t bytes_moved, double seconds);

  /// Its `launches` is 0, and there are no figures, if no launch could be timed.
  Measurement measurement() const;

 private:
  std::vector<double> values_;
  int checks_ = 0;
  std::string mismatch_;
};

}  // namespace fleetpeak::kernels
