// The limits of one GPU: its memory's bandwidth, and the rate of each pipe.
#pragma once

#include <fleetpeak/peaks.hpp>
#include <string>
#include <vector>

#include "proto/messages.h"

namespace fleetpeak::coordinator::roofline {

struct Roof {
  /// A pipe, or a test such as int64 that measures what no pipe does.
  std::string dtype;
  /// In 10^12 operations a second.
  double value = 0;
  /// The chip may do more.
  bool lower_bound = false;
  bool unconfirmed = false;
};

/// A measured curve: the rate at each number of operations a byte.
struct Curve {
  std::string dtype;
  std::map<double, double> points;
  /// Portable code, which may stay below the pipe's roof.
  bool lower_bound = false;
};

struct Roofs {
  std::string model;
  /// Empty for the table's roofs.
  std::string run;
  bool simulated = false;
  /// Of which the figures are the median.
  std::size_t cards = 0;
  /// 0 where it is not known.
  double dram_gb_per_s = 0;
  std::vector<Roof> compute;
  std::vector<Curve> curves;
  std::vector<std::string> notes;

  /// The operations a byte from which memory no longer holds this pipe back.
  double ridge(const Roof& roof) const { return roof.value * 1e3 / dram_gb_per_s; }
};

/// Every dtype that can have a roof, in the order of reports.
const std::vector<std::string>& dtypes();
const std::string& unit_of(const std::string& dtype);
/// "NVIDIA H200, from the table".
std::string title_of(const Roofs& roofs);

Roofs rated_roofs(const peaks::Rating& rating);

/// Narrows a run to some of its cards. An empty part matches all.
struct CardChoice {
  std::string host;
  /// An index, or the start of a UUID.
  std::string gpu;
};

/// From a judged run's valid readings. Throws InputError unless the chosen cards are of one model.
Roofs measured_roofs(const pb::Report& report, const CardChoice& choice);

}  // namespace fleetpeak::coordinator::roofline
