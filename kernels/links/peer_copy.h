// `p2p`: checked copies between two cards. Plain C++, with CUDA behind it.
#pragma once

#include "kernels/runtime/measurement.h"

namespace fleetpeak::kernels {

struct PeerCopies {
  Measurement sent;
  Measurement received;
  /// False where the driver has to stage the copies in the host's memory.
  bool direct = false;
};

}  // namespace fleetpeak::kernels
