#include "coordinator/actions/command.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <system_error>

#include "common/environment.h"
#include "common/input.h"
#include "common/process.h"

namespace fleetpeak::coordinator {
namespace {

constexpr double command_seconds = 30;
constexpr std::size_t max_output_bytes = 64 << 10;

std::string failure_of(pid_t pid) {
  if (const std::optional<Ending> ending = await_end(pid, in_seconds(command_seconds)))
    return ending->signal == 0 && ending->status == 0 ? "" : "it " + ending->text();
  kill(-pid, SIGKILL);
  await_end(pid, Clock::time_point::max());
  return fmt::format("it did not finish in {} s", command_seconds);
}

}  // namespace

CommandResult run_command(std::vector<std::string> arguments, const std::string& input) try {
  const File in = File::in_memory(input);
  const File out = File::in_memory();
  Command command{std::move(arguments), environment(), {&in, &out, &out}};
  command.environment.erase("FLEETPEAK_TOKEN");
  CommandResult result{failure_of(spawn(command)), std::string(max_output_bytes, '\0')};
  result.output.resize(
      std::max<ssize_t>(0, pread(out.descriptor(), result.output.data(), max_output_bytes, 0)));
  if (!result.failure.empty() && !result.output.empty())
    result.failure += fmt::format(": {}", trimmed(result.output).substr(0, 300));
  return result;
} catch (const std::system_error& error) {
  return {error.code().message()};
}

}  // namespace fleetpeak::coordinator
