#include "worker/job/rendezvous.h"

#include <fmt/format.h>
#include <mpi.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "common/environment.h"
#include "common/input.h"
#include "common/interrupt.h"
#include "worker/node/identity.h"

namespace fleetpeak::worker {

/// For MPI's thread to do, until it is given an empty one.
class MpiTasks {
 public:
  void add(std::packaged_task<void()> task) {
    const std::lock_guard lock(mutex_);
    queue_.push_back(std::move(task));
    added_.notify_one();
  }

  std::packaged_task<void()> take() {
    std::unique_lock lock(mutex_);
    added_.wait(lock, [&] { return !queue_.empty(); });
    std::packaged_task<void()> task = std::move(queue_.front());
    queue_.pop_front();
    return task;
  }

 private:
  std::mutex mutex_;
  std::condition_variable added_;
  std::deque<std::packaged_task<void()>> queue_;
};

namespace {

struct SeatRecord {
  std::array<char, 256> host{};
  std::array<char, 128> network{};
};

struct Promises {
  std::promise<std::vector<Seat>> seats;
  std::promise<Invitation> invitation;
  std::promise<void> ended;
};

std::optional<int> number_variable(const char* name) {
  const std::string text = variable(name).value_or("");
  int value = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc()) return std::nullopt;
  return value;
}

template <typename T>
bool ready_by(const std::future<T>& future, Clock::time_point deadline) {
  while (future.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) {
    if (Clock::now() >= deadline || interrupt_signal() != 0) return false;
  }
  return true;
}

std::vector<Seat> gather_seats(const Launch& launch) {
  SeatRecord mine;
  node_name().copy(mine.host.data(), mine.host.size() - 1);
  network_stack_identity().copy(mine.network.data(), mine.network.size() - 1);
  std::vector<SeatRecord> records(launch.rank == 0 ? launch.ranks : 0);
  MPI_Gather(&mine, sizeof mine, MPI_BYTE, records.data(), sizeof mine, MPI_BYTE, 0, MPI_COMM_WORLD);
  std::vector<Seat> seats;
  seats.reserve(records.size());
  for (const SeatRecord& record : records)
    seats.push_back({record.host.data(), record.host == mine.host && record.network == mine.network,
                     record.network.data()});
  return seats;
}

// Lines of token, port, rank 0's network identity, the time for which MPI is held, and rank 0's addresses.
Invitation broadcast_invitation(std::string text) {
  int size = static_cast<int>(text.size());
  MPI_Bcast(&size, 1, MPI_INT, 0, MPI_COMM_WORLD);
  text.resize(size);
  MPI_Bcast(text.data(), size, MPI_CHAR, 0, MPI_COMM_WORLD);
  const std::vector<std::string> lines = split(text, '\n');
  std::vector<std::string> addresses(lines.begin() + 4, lines.end());
  if (lines[2] == network_identity()) addresses = {"127.0.0.1"};
  for (std::string& address : addresses) address += ":" + lines[1];
  return {lines[0], addresses, std::stod(lines[3])};
}

void meet(const Launch& launch, Promises promises, std::future<std::string> outgoing,
          const std::shared_ptr<MpiTasks>& tasks) {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  int ranks = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (ranks != launch.ranks) {
    MPI_Finalize();
    const std::exception_ptr mismatch = std::make_exception_ptr(InputError(fmt::format(
        "the launcher started {} ranks, but MPI sees {}: fleetpeak was built against another MPI than the "
        "launcher's. Use the mpirun of that MPI, or srun --mpi=pmix, or build against the launcher's.",
        launch.ranks, ranks)));
    promises.seats.set_exception(mismatch);
    promises.invitation.set_exception(mismatch);
    return;
  }
  promises.seats.set_value(gather_seats(launch));
  Invitation invitation;
  try {
    invitation = broadcast_invitation(launch.rank == 0 ? outgoing.get() : "");
  } catch (const std::future_error&) {
    return;  // Rank 0 has given up, and its exit ends the job.
  }
  promises.invitation.set_value(invitation);
  // Unless a test needs it, MPI ends now, while every rank is known to be alive: later it would wait for one
  // that has stalled.
  while (invitation.hold_seconds > 0) {
    std::packaged_task<void()> task = tasks->take();
    if (!task.valid()) break;
    task();
  }
  MPI_Finalize();
  promises.ended.set_value();
}

}  // namespace

Launch detect_launch() {
  // Slurm's step variables, not SLURM_NTASKS, which a batch script has without any launcher.
  for (const auto& [rank, size] :
       {std::pair("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"), std::pair("PMI_RANK", "PMI_SIZE"),
        std::pair("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")}) {
    if (number_variable(size) > 0) return {number_variable(rank).value_or(0), *number_variable(size), true};
  }
  return {};
}

Rendezvous::Rendezvous(const Launch& launch) : tasks_(std::make_shared<MpiTasks>()) {
  Promises promises;
  seats_ = promises.seats.get_future();
  invitation_ = promises.invitation.get_future();
  ended_ = promises.ended.get_future();
  std::thread(meet, launch, std::move(promises), outgoing_.get_future(), tasks_).detach();
}

std::optional<std::vector<Seat>> Rendezvous::await_seats(Clock::time_point deadline) {
  return ready_by(seats_, deadline) ? std::optional(seats_.get()) : std::nullopt;
}

void Rendezvous::invite(const std::string& token, int port, double hold_seconds) {
  outgoing_.set_value(fmt::format("{}\n{}\n{}\n{}\n{}", token, port, network_identity(), hold_seconds,
                                  joined(own_addresses(), "\n")));
}

std::optional<Invitation> Rendezvous::await_invitation(Clock::time_point deadline) {
  return ready_by(invitation_, deadline) ? std::optional(invitation_.get()) : std::nullopt;
}

bool Rendezvous::call(std::function<void()> task, Clock::time_point deadline) {
  std::packaged_task<void()> packaged(std::move(task));
  std::future<void> done = packaged.get_future();
  tasks_->add(std::move(packaged));
  if (!ready_by(done, deadline)) return false;
  done.get();
  return true;
}

void Rendezvous::release() { tasks_->add({}); }

void Rendezvous::await_end(Clock::time_point deadline) { ready_by(ended_, deadline); }

}  // namespace fleetpeak::worker
