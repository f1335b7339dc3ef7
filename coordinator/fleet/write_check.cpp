#include "coordinator/fleet/write_check.h"

#include <spdlog/spdlog.h>

namespace fleetpeak::coordinator {
namespace {

constexpr double longest_lock_seconds = 2;
// After a failure: a disk with room for a few bytes has none for a run.
constexpr std::int64_t trial_bytes = 1 << 20;

}  // namespace

void WriteCheck::note_failure(const std::string& cause) {
  const std::lock_guard lock(mutex_);
  if (failure_.empty() != cause.empty())
    spdlog::warn("{}", cause.empty() ? "results can be stored again" : "results cannot be stored: " + cause);
  failure_ = cause;
}

std::string WriteCheck::trouble() {
  const std::lock_guard lock(mutex_);
  return failure_.empty() && store_.seconds_locked_out() > longest_lock_seconds
             ? "another process has locked the database"
             : failure_;
}

void WriteCheck::make_trial() {
  try {
    if (!trouble().empty()) store_.atomically([&] { store_.try_writing(trial_bytes); });
    store_.atomically([&] { store_.try_writing(8); });
    note_failure("");
  } catch (const StoreError& error) {
    note_failure(error.what());
  }
}

std::string WriteCheck::try_now() {
  std::unique_lock lock(mutex_);
  const bool idle = !trial_.valid() || trial_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  if (idle && Clock::now() >= next_trial_) {
    next_trial_ = in_seconds(1);
    trial_ = std::async(std::launch::async, [this] { make_trial(); });
  }
  const std::shared_future<void> trial = trial_;
  lock.unlock();
  // One that takes longer waits for a lock, or for a large run to be judged.
  trial.wait_for(duration_of(longest_lock_seconds + 0.5));
  return trouble();
}

}  // namespace fleetpeak::coordinator
