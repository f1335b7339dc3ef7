// A load of the soak whose batches wait in the card's queue, and are checked while the next ones run.
#pragma once

#include <memory>
#include <optional>

#include "kernels/harness/rig.h"

namespace fleetpeak::kernels {

/// Together a quarter of a second: the card has work while the host checks, asks NVML or is descheduled.
inline constexpr double soak_batch_seconds = 0.064;
inline constexpr std::size_t soak_batches_queued = 4;

struct CheckedBatch {
  Measurement measured;
  /// 10^12 operations, and the time that they took.
  double work = 0;
  double seconds = 0;
};

/// Batches are numbered, and at most `soak_batches_queued` consecutive ones are in flight.
class QueuedLoad {
 public:
  virtual ~QueuedLoad() = default;

  /// Comes first. It holds the kernel to the host's reference, which random data cannot.
  virtual Measurement prepare() = 0;
  /// Puts a batch into the stream, with operands that no other batch has had.
  virtual void launch(std::size_t batch, std::optional<int> flip_bit_on_sm) = 0;
  /// Puts the copy of its answers into the stream.
  virtual void download(std::size_t batch) = 0;
  /// Once that copy is done. `event_seconds` is how long the card took over what `launch` gave it.
  virtual CheckedBatch check(std::size_t batch, double event_seconds) = 0;
};

std::unique_ptr<QueuedLoad> make_pipe_load(const Rig& rig, const Request& request, const Pipe& pipe);

/// Null where cuBLASLt is not installed, or has no such product for this chip.
std::unique_ptr<QueuedLoad> make_library_load(const Rig& rig, const Request& request, std::string_view test);

}  // namespace fleetpeak::kernels
