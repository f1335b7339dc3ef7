#include "kernels/harness/pacing.h"

#include <algorithm>
#include <cmath>

#include "common/statistics.h"

namespace fleetpeak::kernels {

int calibrate_passes(const std::function<double(int passes)>& seconds_of) {
  // Bounds the launch even if the timer says that nothing takes any time.
  constexpr int most_passes = 1 << 14;
  int passes = 1;
  double seconds = seconds_of(passes);
  while (seconds < launch_seconds / 8 && passes < most_passes) {
    passes *= 4;
    seconds = seconds_of(passes);
  }
  // A launch that was switched out would make all the timed ones too short.
  seconds = std::min(seconds, seconds_of(passes));
  return static_cast<int>(std::clamp(std::ceil(passes * launch_seconds / seconds), 1.0, double{most_passes}));
}

std::optional<std::size_t> dram_bytes(double bytes_per_second, std::size_t l2_bytes, std::size_t free_bytes) {
  // The cache's share of a pass, and its start and end, weigh more here than in a pipe's launch.
  constexpr double pass_seconds = 1e-3;
  constexpr std::size_t granule = std::size_t{4} << 20;
  const auto by_time = static_cast<std::size_t>(bytes_per_second * pass_seconds);
  const std::size_t wanted = std::max({by_time, 16 * l2_bytes, 16 * granule});
  const std::size_t bytes = std::min(wanted, free_bytes / 4 * 3) / granule * granule;
  if (bytes < std::max(4 * l2_bytes, granule)) return std::nullopt;
  return bytes;
}

int Pacer::next_batch() const {
  // Enough for a median, and to outlast a time slice twice over.
  constexpr double least_launches = 7;
  // One high ratio may be a hiccup. Another process is still there two batches later.
  const bool in_doubt =
      batches_ < 3 && std::ranges::any_of(event_ratios_, [](double ratio) { return ratio > 1.1; });
  if (batches_ > 0 && seconds_left_ < per_launch_ && !in_doubt) return 0;
  return static_cast<int>(
      std::clamp(std::ceil(seconds_left_ / per_launch_), least_launches, double{most_launches_in_batch}));
}

void Pacer::add_batch(int launches, double timed_seconds, std::optional<double> event_ratio) {
  ++batches_;
  if (timed_seconds > 0) per_launch_ = timed_seconds / launches;
  seconds_left_ -= per_launch_ * launches;
  if (event_ratio) event_ratios_.push_back(*event_ratio);
}

std::optional<double> Pacer::event_ratio() const {
  if (event_ratios_.empty()) return std::nullopt;
  return median(event_ratios_);
}

}  // namespace fleetpeak::kernels
