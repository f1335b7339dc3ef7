#include "worker/child/process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <system_error>
#include <thread>

#include "common/environment.h"

namespace fleetpeak::worker {
namespace {

// Not standard output, on which a library may print.
constexpr int event_fd = 3;
constexpr double reap_seconds = 1;

std::vector<pid_t> unreaped;

int checked(int result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

bool reaped_by(pid_t pid, Clock::time_point deadline, int* status) {
  while (waitpid(pid, status, WNOHANG) == 0) {
    if (Clock::now() >= deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

std::vector<std::string> child_environment(const std::string& visible_device) {
  std::map<std::string, std::string> values = environment();
  if (!visible_device.empty()) values["CUDA_VISIBLE_DEVICES"] = visible_device;
  std::vector<std::string> variables;
  variables.reserve(values.size());
  for (const auto& [name, value] : values) variables.push_back(fmt::format("{}={}", name, value));
  return variables;
}

std::vector<char*> as_argv(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// The child gets none of the launcher's pipes: one that outlived SIGKILL would keep mpirun waiting.
int spawn(pid_t& pid, int job_file, int event_pipe, const std::string& visible_device) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, job_file, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, event_pipe, event_fd);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&files, event_fd + 1);
  // Its own process group, so that Ctrl-C or the launcher's signals do not look like a card that died.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);

  const std::string program = std::filesystem::read_symlink("/proc/self/exe");
  std::vector<std::string> arguments{program, child_command};
  std::vector<std::string> variables = child_environment(visible_device);
  const int error = posix_spawn(&pid, program.c_str(), &files, &attributes, as_argv(arguments).data(),
                                as_argv(variables).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

}  // namespace

Child::Child(const pb::Job& job, const std::string& visible_device) {
  // A file rather than a pipe, so that a child that never reads cannot block its parent.
  const int job_file = checked(memfd_create("fleetpeak-job", MFD_CLOEXEC), "memfd_create");
  job.SerializeToFileDescriptor(job_file);
  lseek(job_file, 0, SEEK_SET);
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "pipe");
  const int error = spawn(pid_, job_file, ends[1], visible_device);
  close(job_file);
  close(ends[1]);
  if (error != 0) {
    close(ends[0]);
    throw std::system_error(error, std::generic_category(), "cannot start a child process");
  }
  pipe_ = ends[0];
  fcntl(pipe_, F_SETFL, O_NONBLOCK);
}

Child::~Child() {
  close(pipe_);
  if (pid_ < 0) return;
  kill(pid_, SIGKILL);
  unreaped.push_back(pid_);
}

std::vector<pb::Event> Child::read() {
  std::array<char, 1 << 16> block;
  const ssize_t size = ::read(pipe_, block.data(), block.size());
  ended_ = size == 0;
  if (size > 0) unread_.append(block.data(), size);

  std::vector<pb::Event> events;
  std::size_t at = 0;
  for (std::uint32_t length = 0; at + sizeof length <= unread_.size(); at += sizeof length + length) {
    std::memcpy(&length, &unread_[at], sizeof length);
    if (at + sizeof length + length > unread_.size()) break;
    if (!events.emplace_back().ParseFromArray(&unread_[at + sizeof length], static_cast<int>(length))) {
      events.pop_back();
      ended_ = true;
      break;
    }
  }
  unread_.erase(0, at);
  return events;
}

std::string Child::fate() {
  int status = 0;
  if (!reaped_by(pid_, in_seconds(reap_seconds), &status)) return "stopped talking and did not exit";
  pid_ = -1;
  if (!WIFSIGNALED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  return fmt::format("was killed by signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
}

void Child::wait_for_any(const std::vector<const Child*>& children, Clock::time_point deadline) {
  std::vector<pollfd> pipes;
  pipes.reserve(children.size());
  for (const Child* child : children) pipes.push_back({child->pipe_, POLLIN, 0});
  // A signal may go to another thread, so the caller looks for one at least this often.
  constexpr double longest_ms = 20;
  poll(pipes.data(), pipes.size(),
       static_cast<int>(std::clamp(seconds_until(deadline) * 1e3, 1.0, longest_ms)));
}

void reap_children() {
  const Clock::time_point deadline = in_seconds(reap_seconds);
  std::erase_if(unreaped, [&](pid_t pid) { return reaped_by(pid, deadline, nullptr); });
}

pb::Job receive_job() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // A parent that died before the line above has left the pipe without a reader.
  pollfd events{event_fd, POLLOUT, 0};
  poll(&events, 1, 0);
  pb::Job job;
  if ((events.revents & (POLLERR | POLLNVAL)) != 0 || !job.ParseFromFileDescriptor(STDIN_FILENO)) _exit(2);
  // Schedulers signal every process of a job. The parent decides, and says why the test did not finish.
  for (const int ignored : {SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2}) std::signal(ignored, SIG_IGN);
  return job;
}

void send_event(const pb::Event& event) {
  static std::FILE* const channel = fdopen(event_fd, "w");
  const std::string bytes = event.SerializeAsString();
  const auto length = static_cast<std::uint32_t>(bytes.size());
  std::fwrite(&length, sizeof length, 1, channel);
  std::fwrite(bytes.data(), 1, bytes.size(), channel);
  if (std::fflush(channel) != 0) _exit(2);
}

}  // namespace fleetpeak::worker
