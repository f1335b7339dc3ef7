#pragma once

#include <string>
#include <vector>

namespace fleetpeak::coordinator {

struct CommandResult {
  /// Empty if it exited with 0; else what went wrong.
  std::string failure;
  /// Standard output and error, cut off at 64 KiB.
  std::string output;
};

/// Runs a program from the PATH, with no shell and without fleetpeak's token, and kills it after half a
/// minute.
CommandResult run_command(std::vector<std::string> arguments, const std::string& input = {});

}  // namespace fleetpeak::coordinator
