// The collective operations, with their sizes and bus bandwidths as nccl-tests defines them.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

#include "catalog/operation.h"
#include "catalog/tests.h"

namespace fleetpeak {

inline constexpr std::array operation_names{"all_reduce", "all_gather", "reduce_scatter", "all_to_all",
                                            "broadcast"};

inline std::string name_of_operation(Operation operation) {
  return operation_names.at(static_cast<std::size_t>(operation));
}

inline std::optional<Operation> find_operation(std::string_view name) {
  const auto* found = std::ranges::find(operation_names, name);
  if (found == operation_names.end()) return std::nullopt;
  return static_cast<Operation>(found - operation_names.begin());
}

/// Bus bandwidth over bytes a second.
inline double bus_factor(Operation operation, double ranks) {
  if (operation == Operation::broadcast) return 1;
  return (operation == Operation::all_reduce ? 2 : 1) * (ranks - 1) / ranks;
}

/// What a whole group runs. The first gives the test's figure.
inline std::vector<Operation> operations_among(Among among) {
  using enum Operation;
  if (among == Among::job) return {all_reduce, all_to_all};
  return {all_reduce, all_gather, reduce_scatter, all_to_all};
}

/// The size at which published figures are taken.
inline constexpr double largest_message_bytes = 8.0 * (1 << 30);
/// Enough to fill an 800 Gbit/s port for a few milliseconds.
inline constexpr double largest_pair_message_bytes = 1 << 29;
/// A trial that is to last longer is a soak, and keeps its course in windows.
inline constexpr double longest_short_trial_seconds = 10;

}  // namespace fleetpeak
