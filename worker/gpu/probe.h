// What the driver says is in this node. Used only inside a child process.
#pragma once

#include <functional>

#include "proto/child.pb.h"
#include "proto/messages.h"

namespace fleetpeak::worker {

/// The visible devices in CUDA's order, with bare UUIDs; or, in `driver_error`, why there are none.
pb::Node ask_cuda();

/// The bus, the driver, and then each card or its MIG slices, each sent as soon as it is known. A card that a
/// process holds is sent again if that process leaves within a moment. Unless the cards are `to_be_loaded`,
/// it does not matter who holds them, or that one in MIG mode has no slice.
void ask_nvml(const std::function<void(const pb::Event&)>& send, bool to_be_loaded);

}  // namespace fleetpeak::worker
