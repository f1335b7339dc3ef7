// What NCCL's own log says of the way that the data took. Its API does not tell.
#pragma once

#include <istream>
#include <string>

#include "proto/messages.h"

namespace fleetpeak::worker {

struct NcclLog {
  pb::NcclPath path;
  /// The last, which is the one that says why a call failed.
  std::string warning;
};

/// Of one rank, with NCCL_DEBUG=INFO. Connections are logged as they are first used.
NcclLog read_nccl_log(std::istream& log);

}  // namespace fleetpeak::worker
