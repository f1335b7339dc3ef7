#pragma once

#include <optional>

#include "worker/job/client.h"
#include "worker/job/update_sender.h"
#include "worker/simulator/fleet.h"

namespace fleetpeak::worker {

/// This rank's part in `network`: meets the partners that the coordinator names, round after round, until it
/// names no more. `mpi` is null for a job of one rank, which has only simulated nodes to pair.
void play_rounds(const JobClient& client, UpdateSender& sender, Rendezvous* mpi,
                 const std::optional<Fleet>& fleet);

}  // namespace fleetpeak::worker
