#pragma once

#include "kernels/runtime/runtime.h"

namespace fleetpeak::kernels::screen {

/// On the card: the description of the scratch memory that bulk tensor copies need. For 9.0 and later.
DeviceMemory make_tensor_map(const Stream& stream, std::byte* scratch, std::size_t bytes);

}  // namespace fleetpeak::kernels::screen
