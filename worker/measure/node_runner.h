// The seam between the worker and a test of a node or of a group. Used only inside a child process.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "worker/measure/card.h"

namespace fleetpeak::worker {

struct NodeRequest {
  std::string test;
  std::string host;
  /// The node's cards that can be used. CUDA_VISIBLE_DEVICES shows them in this order.
  const CardAddresses& cards;
  /// In a test of a group, its members as a host list. All begin together.
  std::string members;
  std::uint64_t seed = 0;
  double seconds = 0;
  /// Shows that the test is still going. One with a pulse calls it several times a second.
  std::function<void()> pulse;
};

/// Gives the figure and whether the answer was right; the caller fills in the test's name, unit and group.
/// Throws CardError, with the cause, where there is no result.
using NodeRunner = pb::Result(const NodeRequest& request);

}  // namespace fleetpeak::worker
