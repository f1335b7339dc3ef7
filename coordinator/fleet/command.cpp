#include "coordinator/fleet/command.h"

#include <fmt/format.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <thread>

#include "common/clock.h"
#include "common/input.h"

namespace fleetpeak::coordinator {
namespace {

constexpr double command_seconds = 30;
constexpr std::size_t max_output_bytes = 64 << 10;

std::string wait_for_exit(pid_t pid) {
  const Clock::time_point deadline = in_seconds(command_seconds);
  int status = 0;
  while (waitpid(pid, &status, WNOHANG) == 0) {
    if (Clock::now() > deadline) {
      kill(-pid, SIGKILL);
      waitpid(pid, &status, 0);
      return fmt::format("it did not finish in {} s", command_seconds);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  if (WIFSIGNALED(status)) return fmt::format("it was killed by signal {}", WTERMSIG(status));
  return WEXITSTATUS(status) == 0 ? "" : fmt::format("it exited with {}", WEXITSTATUS(status));
}

}  // namespace

CommandResult run_command(std::vector<std::string> arguments, const std::string& input) {
  // Files in memory rather than pipes, so that neither side can block the other.
  const int in = memfd_create("input", MFD_CLOEXEC);
  const int out = memfd_create("output", MFD_CLOEXEC);
  int error = pwrite(in, input.data(), input.size(), 0) == std::ssize(input) ? 0 : errno;
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, in, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, out, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, out, STDERR_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  std::vector<char*> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with("FLEETPEAK_TOKEN=")) variables.push_back(*entry);
  }
  variables.push_back(nullptr);

  pid_t pid = 0;
  if (error == 0) error = posix_spawnp(&pid, argv[0], &files, &attributes, argv.data(), variables.data());
  CommandResult result{error == 0 ? wait_for_exit(pid) : std::strerror(error),
                       std::string(max_output_bytes, '\0')};
  result.output.resize(std::max<ssize_t>(0, pread(out, result.output.data(), max_output_bytes, 0)));
  if (!result.failure.empty() && !result.output.empty())
    result.failure += fmt::format(": {}", trimmed(result.output).substr(0, 300));
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  close(in);
  close(out);
  return result;
}

}  // namespace fleetpeak::coordinator
