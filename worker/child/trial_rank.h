// The child's side of the tests on NCCL.
#pragma once

#include "proto/child.pb.h"
#include "proto/messages.h"

namespace fleetpeak::worker {

/// Sends the library's version, or why there is none.
void ask_nccl(const pb::Job& job);

/// Works as one rank of a trial, and ends the process.
[[noreturn]] void play_rank(const pb::Job& job);

}  // namespace fleetpeak::worker
