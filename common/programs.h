// Running other programs to their end, under a deadline.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/process.h"

namespace fleetpeak {

struct ProgramResult {
  /// Absent if it could not start or did not end in time; `trouble` then says which.
  std::optional<Ending> ending;
  std::string trouble;
  /// The first 64 KiB of its standard output and error together.
  std::string output;
};

enum class OnInterrupt { wait, kill };

/// All at once, each without fleetpeak's token. One that is late is killed, with all that it has started.
std::vector<ProgramResult> run_programs(const std::vector<std::vector<std::string>>& commands, double seconds,
                                        const std::string& input, OnInterrupt on_interrupt);

}  // namespace fleetpeak
