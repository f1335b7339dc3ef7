#pragma once

#include <optional>
#include <ostream>
#include <vector>

#include "proto/messages.h"

namespace fleetpeak::coordinator {

struct CoordinatorState {
  bool drain_halted = false;
  bool store_writable = true;
};

/// The text exposition format, with no timestamps, so that it also serves as a textfile for node_exporter.
/// Written as it goes: a client library would hold an object for each of a large fleet's two million series.
void write_prometheus(std::ostream& out, const std::vector<const pb::Report*>& reports,
                      std::optional<CoordinatorState> state = {});

}  // namespace fleetpeak::coordinator
