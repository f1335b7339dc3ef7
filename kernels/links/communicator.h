// One rank of a set of cards that work together. Every rank makes the same calls in the same order.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "catalog/operation.h"
#include "kernels/links/nccl.h"

namespace fleetpeak::kernels {

struct Batch {
  Operation operation = Operation::all_reduce;
  /// For a broadcast.
  int root = 0;
  /// A message has a chunk of this many 32-bit words for each rank.
  std::size_t chunk_words = 0;
  unsigned operations = 1;
};

/// But for `mismatch`, all ranks get the same, and so decide alike.
struct BatchOutcome {
  /// Of the operations; and since the batch before, with the making and checking of the data.
  double seconds = 0, elapsed_seconds = 0;
  bool any_wrong = false;
  /// Empty if every word was right on this rank.
  std::string mismatch;
};

/// Calls throw CudaError or NcclError, and may never return.
class Communicator {
 public:
  virtual ~Communicator() = default;

  virtual void join() = 0;
  /// Makes room for batches of up to so many bytes, and gives what every rank has room for.
  virtual std::size_t reserve(std::size_t bytes) = 0;
  /// Fresh data in, the operations timed, and every word checked.
  virtual BatchOutcome run(const Batch& batch) = 0;
  /// Returns once this rank's last data have left.
  virtual void leave() = 0;
};

struct Membership {
  int ordinal = 0;
  int rank = 0, ranks = 0;
  std::string address;
  std::uint64_t seed = 0;
  bool flip_bit = false;
};

/// Opens the card, and waits for no other rank. `nccl` outlives it.
std::unique_ptr<Communicator> open_communicator(const Nccl& nccl, const Membership& membership);

}  // namespace fleetpeak::kernels
