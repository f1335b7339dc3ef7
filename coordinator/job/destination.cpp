#include "coordinator/job/destination.h"

#include <utility>

namespace fleetpeak::coordinator {

void Destination::enqueue(pb::Update update) {
  log.append(update);
  const std::lock_guard lock(queue_mutex_);
  queue_.push_back(std::move(update));
  news_ = true;
}

void Destination::commit() {
  const std::lock_guard write_lock(writing);
  std::unique_lock queue_lock(queue_mutex_);
  std::vector<pb::Update> updates = std::exchange(queue_, {});
  queue_lock.unlock();
  if (!updates.empty()) write(std::move(updates));
}

}  // namespace fleetpeak::coordinator
