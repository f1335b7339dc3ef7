// How much work goes into a launch, how many launches into a batch, and when a test has had enough.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

namespace fleetpeak::kernels {

/// Well under a time slice of about 2 ms, so that most launches on a shared card still run undisturbed, and
/// long against the 1 µs tick that the global timer has on some chips.
inline constexpr double launch_seconds = 0.5e-3;
inline constexpr int most_launches_in_batch = 32;

/// The passes that fill `launch_seconds`, given a way to time a launch of so many passes.
int calibrate_passes(const std::function<double(int passes)>& seconds_of);

/// The bytes that a DRAM launch moves. Nothing where the free memory would mostly fit the L2 cache.
std::optional<std::size_t> dram_bytes(double bytes_per_second, std::size_t l2_bytes, std::size_t free_bytes);

/// Decides on one test's batches. A batch is handed to the card whole, so the host cannot leave gaps in it.
class Pacer {
 public:
  Pacer(double seconds, double seconds_per_launch)
      : seconds_left_(seconds), per_launch_(seconds_per_launch) {}

  /// The launches of the next batch; 0 when the test is done.
  int next_batch() const;
  void add_batch(int launches, double timed_seconds, std::optional<double> event_ratio);
  /// The median batch's.
  std::optional<double> event_ratio() const;

 private:
  double seconds_left_;
  double per_launch_;
  int batches_ = 0;
  std::vector<double> event_ratios_;
};

}  // namespace fleetpeak::kernels
