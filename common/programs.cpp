#include "common/programs.h"

#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>
#include <tuple>

#include "common/environment.h"
#include "common/interrupt.h"

namespace fleetpeak {
namespace {

constexpr std::size_t max_output_bytes = 64 << 10;
// One that hangs on a dead mount outlives SIGKILL.
constexpr double dying_seconds = 0.1;
constexpr int longest_wait_ms = 2;

struct Running {
  pid_t pid = -1;
  File output;
};

void start(const std::vector<std::string>& arguments, const std::string& input, Running& program,
           ProgramResult& result) try {
  const File in = File::in_memory(input);
  File out;
  std::tie(program.output, out) = File::pipe();
  Command command{arguments, environment(), {&in, &out, &out}};
  command.environment.erase("FLEETPEAK_TOKEN");
  program.pid = spawn(command);
} catch (const std::system_error& error) {
  result.trouble = error.code().message();
}

/// False once the pipe is closed.
bool read_output(const Running& program, ProgramResult& result) {
  std::array<char, max_output_bytes> block;
  const ssize_t size = ::read(program.output.descriptor(), block.data(), block.size());
  if (size > 0)
    result.output.append(block.data(), std::min<std::size_t>(size, max_output_bytes - result.output.size()));
  return size != 0;
}

}  // namespace

std::vector<ProgramResult> run_programs(const std::vector<std::vector<std::string>>& commands, double seconds,
                                        const std::string& input, OnInterrupt on_interrupt) {
  const auto gives_up = [&] { return on_interrupt == OnInterrupt::kill && interrupt_signal() != 0; };
  const Clock::time_point deadline = in_seconds(seconds);
  std::vector<Running> programs(commands.size());
  std::vector<ProgramResult> results(commands.size());
  for (std::size_t i = 0; i < commands.size(); ++i) start(commands[i], input, programs[i], results[i]);
  for (bool any_left = true; any_left && Clock::now() < deadline && !gives_up();) {
    any_left = false;
    std::vector<pollfd> pipes;
    for (std::size_t i = 0; i < commands.size(); ++i) {
      if (programs[i].pid < 0 || results[i].ending) continue;
      results[i].ending = await_end(programs[i].pid, {});
      if (read_output(programs[i], results[i])) pipes.push_back({programs[i].output.descriptor(), POLLIN, 0});
      any_left |= !results[i].ending;
    }
    if (any_left) poll(pipes.data(), pipes.size(), longest_wait_ms);
  }
  for (std::size_t i = 0; i < commands.size(); ++i) {
    if (programs[i].pid < 0 || results[i].ending) continue;
    kill(-programs[i].pid, SIGKILL);
    await_end(programs[i].pid, in_seconds(dying_seconds));
    results[i].trouble = fmt::format("it did not finish in {:g} s", seconds);
  }
  return results;
}

}  // namespace fleetpeak
