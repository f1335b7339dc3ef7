// Reads, checks and rewrites the card's memory beside a soak's main load, on whatever that leaves of each SM.
#pragma once

#include <array>

#include "kernels/memory/march_tally.h"
#include "kernels/soak/queued_load.h"

namespace fleetpeak::kernels {

/// Its batches are numbered like those of a QueuedLoad.
class MemoryTraffic {
 public:
  /// Null where too little memory is free to get past the cache.
  static std::unique_ptr<MemoryTraffic> make(const Rig& rig, std::uint64_t seed);

  /// About as much as will be done when the main load's batch ends, which begins at `start`.
  void launch(std::size_t batch, const Event& start);
  /// Waits for it. `load_seconds` is how long the main load's batch took.
  Measurement check(std::size_t batch, double load_seconds);
  /// Of all batches so far, read and written.
  double gb_per_s() const { return seconds_ > 0 ? bytes_ / seconds_ / 1e9 : 0; }

 private:
  static constexpr int most_marches = 96;
  struct Batch {
    std::uint64_t first_march = 0;
    int marches = 0;
    Event start = make_event();
    Event stop = make_event();
  };

  MemoryTraffic(std::size_t bytes, std::uint64_t seed);
  void fit_marches(double seconds_each, double load_seconds);
  NamedPattern pattern(std::uint64_t march) const;
  void march(const March& kernel, MarchRecord* record);
  MarchRecord* download_of(std::size_t batch) const;

  Stream stream_{Stream::Priority::low};
  Piece piece_;
  std::uint64_t seed_;
  DeviceMemory memory_;
  DeviceMemory records_;
  PinnedMemory downloads_;
  std::array<Batch, soak_batches_queued> batches_;
  std::uint64_t marches_ = 0;
  int marches_in_batch_ = 1;
  double bytes_ = 0;
  double seconds_ = 0;
};

}  // namespace fleetpeak::kernels
