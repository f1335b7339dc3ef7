// What NVML tells of each card without a context on it. Used only inside a child process.
#pragma once

#include <functional>

#include "proto/messages.h"

namespace fleetpeak::worker {

/// For any number of threads.
using InspectionSink = std::function<void(const pb::Inspection& part)>;

/// Sends each card as soon as it is read. Checking an infoROM takes 70 ms, and so is left out after a load.
void inspect_cards(const InspectionSink& send, bool with_inforom);

}  // namespace fleetpeak::worker
