#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <vector>

namespace fleetpeak {

/// Of one or more values.
double median(std::vector<double> values);

/// The median absolute deviation as a share of the median, scaled to match a normal distribution's sigma.
double robust_spread(const std::vector<double>& values);

/// What the healthy members of a group do.
struct Norm {
  double centre = 0;
  /// As a share of the centre.
  double spread = 0;
  std::size_t count = 0;
  /// What the fastest quarter, and at least two members, reach.
  double leaders = 0;
};

/// The norm of one or more positive speeds. The tighter half sets the spread, so that a second hump on either
/// side does not widen it, and a crowd that lags by more than the share `lag` does not drag the centre with
/// it.
Norm healthy_norm(std::vector<double> speeds, double lag);

/// Counts how often each value occurs.
template <typename T>
class Tally {
 public:
  void add(const T& value, std::size_t times = 1) {
    total_ += times;
    if (const std::size_t count = counts_[value] += times; count > most_) {
      most_ = count;
      commonest_ = value;
    }
  }
  std::size_t total() const { return total_; }
  std::size_t count(const T& value) const { return counts_.contains(value) ? counts_.at(value) : 0; }
  /// The value that more than half have.
  std::optional<T> majority() const { return 2 * most_ > total_ ? std::optional(commonest_) : std::nullopt; }

 private:
  std::map<T, std::size_t> counts_;
  std::size_t total_ = 0;
  std::size_t most_ = 0;
  T commonest_{};
};

}  // namespace fleetpeak
