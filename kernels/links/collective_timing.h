// Which sizes a trial tries, for how long, and what its figures are.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "kernels/links/communicator.h"

namespace fleetpeak::kernels {

struct TimingRequest {
  int ranks = 0;
  /// Their sizes are not looked at.
  std::vector<Batch> operations;
  double largest_bytes = 0;
  /// For the largest messages of all operations together.
  double seconds = 0;
  /// Called before each batch, with the operation and how long the batch should take.
  std::function<void(Operation, double seconds)> begin_step;
};

struct OperationFigures {
  struct Point {
    double bytes = 0, bus_gb_per_s = 0;
  };
  Operation operation = Operation::all_reduce;
  double latency_us = 0;
  /// In rising order. The last is the figure.
  std::vector<Point> points;
  /// Of a soak.
  std::vector<double> windows;
};

struct CollectiveFigures {
  std::vector<OperationFigures> operations;
  bool checked = false;
  /// The first on this rank.
  std::string mismatch;
};

/// Of a communicator that has joined. If it throws, `figures` still has any mismatch.
void time_collectives(Communicator& communicator, const TimingRequest& request, CollectiveFigures& figures);

}  // namespace fleetpeak::kernels
