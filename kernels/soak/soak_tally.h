// Turns the batches of a soak into windows and a measurement, in bounded memory. Needs no GPU.
#pragma once

#include <map>
#include <set>

#include "kernels/runtime/measurement.h"

namespace fleetpeak::kernels {

class SoakTally {
 public:
  /// Takes the verdict on some checked work of `load`, that ended `at_seconds` into the soak.
  void check(const Measurement& batch, const std::string& load, double at_seconds);
  /// Adds `work` to the open window: 10^12 operations or 10^9 bytes, which took the card `seconds`.
  void time(const Measurement& batch, double work, double seconds);
  void end_window(const std::string& load, double at_seconds);

  /// Its figures are those of the closing windows. Its `launches` is 0 if none of theirs could be timed.
  Measurement measurement() const;

 private:
  struct Mean {
    double sum = 0;
    double weight = 0;
    void add(double value, double its_weight);
    double get() const { return sum / weight; }
  };
  struct Stretch {
    Mean value, clock_mhz, event_ratio;
    std::map<int, Mean> ops_per_clock_by_sm;
    long long launches = 0;
  };

  Stretch open_;
  std::vector<Stretch> stretches_;
  std::vector<Window> windows_;
  long long checks_ = 0;
  long long failed_checks_ = 0;
  std::set<int> wrong_sms_;
  std::string first_mismatch_;
};

}  // namespace fleetpeak::kernels
