#pragma once

#include "proto/messages.h"

namespace fleetpeak::coordinator {

/// One card in one stored run. The node is without its cards and its own results.
struct Visit {
  pb::Run run;
  pb::Node node;
  pb::Gpu gpu;
};

}  // namespace fleetpeak::coordinator
