#include "coordinator/actions/command.h"

#include <fmt/format.h>

#include "common/input.h"
#include "common/programs.h"

namespace fleetpeak::coordinator {

CommandResult run_command(std::vector<std::string> arguments, const std::string& input) {
  constexpr double command_seconds = 30;
  ProgramResult ran = run_programs({std::move(arguments)}, command_seconds, input, OnInterrupt::wait).front();
  CommandResult result{std::move(ran.trouble), std::move(ran.output)};
  if (ran.ending && (ran.ending->signal != 0 || ran.ending->status != 0))
    result.failure = "it " + ran.ending->text();
  if (!result.failure.empty() && !result.output.empty())
    result.failure += fmt::format(": {}", trimmed(result.output).substr(0, 300));
  return result;
}

}  // namespace fleetpeak::coordinator
