// Which of the assigned tests may share a child process, and the order of those stages.
#pragma once

#include <map>
#include <string>
#include <utility>

#include "proto/coordinator.pb.h"
#include "proto/messages.h"

namespace fleetpeak::worker {

/// The soak and the screen share a stage, so that they can take turns.
enum class Phase { safe, risky, soak, after_soak, copies };
/// Safe tests share a stage, and have no name.
using StageName = std::pair<Phase, std::string>;

/// A soak or a screen, which runs on the kernels of other tests.
bool is_lasting(const std::string& test);

/// First all that is safe, then each test whose kernel could stick by its own fault, and copies between
/// cards last. A soak whose kernel could stick comes after those tests, which are that kernel's trial.
std::map<StageName, pb::Work> stages_of(const pb::Work& work);

}  // namespace fleetpeak::worker
