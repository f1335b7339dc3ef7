#include "kernels/links/collective_timing.h"

#include <algorithm>
#include <cmath>

#include "catalog/collectives.h"

namespace fleetpeak::kernels {
namespace {

// NCCL moves 16 bytes at a time where it can.
constexpr std::size_t least_chunk_words = 4;
constexpr double first_message_bytes = 8192;
constexpr double growth = 4;
// A message that takes this long is far past the sizes at which latency counts.
constexpr double long_message_seconds = 0.25;
constexpr double short_batch_seconds = 0.02;
constexpr double long_batch_seconds = 0.5;
constexpr unsigned most_operations = 20;
constexpr int soak_windows = 20;
// Most of an all-to-all's connections are made in its first call.
constexpr double connecting_seconds_per_rank = 0.02;

/// One operation at its present size.
struct Series {
  Batch batch;
  double seconds_each = 0;
  double bytes_moved = 0, seconds = 0;
};

class CollectiveTimer {
 public:
  CollectiveTimer(Communicator& communicator, const TimingRequest& request, CollectiveFigures& figures)
      : communicator_(communicator),
        request_(request),
        figures_(figures),
        room_(static_cast<double>(communicator.reserve(
            static_cast<std::size_t>(std::min(largest_message_bytes, 8 * request.largest_bytes))))) {}

  void time_all() {
    std::vector<Series> all;
    all.reserve(request_.operations.size());
    for (const Batch& batch : request_.operations) all.push_back(climb(batch));
    // In turns, so that each operation of a soak is also seen warm.
    const int windows = request_.seconds > longest_short_trial_seconds ? soak_windows : 1;
    const double share = request_.seconds / windows / static_cast<double>(all.size());
    for (int window = 0; window < windows && (window == 0 || !any_wrong_); ++window) {
      for (std::size_t i = 0; i < all.size(); ++i) {
        const double speed = keep_up(all[i], share);
        if (windows > 1) figures_.operations[i].windows.push_back(speed);
        figures_.operations[i].points.back().bus_gb_per_s = bus(all[i], all[i].bytes_moved, all[i].seconds);
      }
    }
  }

 private:
  double bytes_of(const Series& series) const {
    return 4.0 * static_cast<double>(series.batch.chunk_words) * request_.ranks;
  }
  double bus(const Series& series, double bytes, double seconds) const {
    return bus_factor(series.batch.operation, request_.ranks) * bytes / seconds / 1e9;
  }

  /// As many operations as fill that time, and at least one.
  double run(Series& series, double seconds) {
    const double most = std::min<double>(most_operations, std::floor(room_ / bytes_of(series)));
    series.batch.operations =
        static_cast<unsigned>(seconds > 0 ? std::clamp(seconds / series.seconds_each, 1.0, most) : 1);
    request_.begin_step(series.batch.operation, series.seconds_each * series.batch.operations);
    const BatchOutcome outcome = communicator_.run(series.batch);
    figures_.checked = true;
    if (figures_.mismatch.empty()) figures_.mismatch = outcome.mismatch;
    any_wrong_ |= outcome.any_wrong;
    elapsed_seconds_ += outcome.elapsed_seconds;
    series.seconds_each = std::max(outcome.seconds, 1e-7) / series.batch.operations;
    return series.seconds_each * series.batch.operations;
  }

  // A size may bring another algorithm, whose connections are made on first use.
  void warm_and_time(Series& series) {
    const double expected = growth * series.seconds_each;
    series.seconds_each = expected + connecting_seconds_per_rank * request_.ranks;
    run(series, 0);
    if (expected > 0) series.seconds_each = std::min(series.seconds_each, expected);
    run(series, short_batch_seconds);
  }

  Series climb(const Batch& batch) {
    Series series{batch};
    series.batch.chunk_words = least_chunk_words;
    // Small broadcasts follow each other without waiting, and so show no latency.
    if (batch.operation == Operation::broadcast) series.batch.operation = Operation::all_reduce;
    warm_and_time(series);
    run(series, long_batch_seconds);
    OperationFigures figures{batch.operation, series.seconds_each * 1e6};
    series.batch.operation = batch.operation;
    const double largest = std::min(request_.largest_bytes, room_);
    for (double bytes = first_message_bytes;; bytes = std::min(bytes * growth, largest)) {
      const auto words = static_cast<std::size_t>(bytes / 4 / request_.ranks);
      if (words >= least_chunk_words || bytes >= largest) {
        series.batch.chunk_words = std::max(least_chunk_words, words - words % least_chunk_words);
        warm_and_time(series);
        figures.points.push_back({bytes_of(series), bus(series, bytes_of(series), series.seconds_each)});
        if (bytes >= largest || series.seconds_each >= long_message_seconds) break;
      }
    }
    figures_.operations.push_back(std::move(figures));
    return series;
  }

  double keep_up(Series& series, double seconds) {
    double bytes = 0;
    double spent = 0;
    const double end = elapsed_seconds_ + seconds;
    do {
      spent += run(series, std::min(long_batch_seconds, end - elapsed_seconds_));
      bytes += bytes_of(series) * series.batch.operations;
    } while (elapsed_seconds_ < end && !any_wrong_);
    series.bytes_moved += bytes;
    series.seconds += spent;
    return bus(series, bytes, spent);
  }

  Communicator& communicator_;
  const TimingRequest& request_;
  CollectiveFigures& figures_;
  double room_;
  double elapsed_seconds_ = 0;
  bool any_wrong_ = false;
};

}  // namespace

void time_collectives(Communicator& communicator, const TimingRequest& request, CollectiveFigures& figures) {
  CollectiveTimer(communicator, request, figures).time_all();
}

}  // namespace fleetpeak::kernels
