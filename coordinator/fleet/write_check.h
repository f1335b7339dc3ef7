#pragma once

#include <functional>
#include <future>
#include <mutex>
#include <string>

#include "coordinator/store/store.h"

namespace fleetpeak::coordinator {

/// Knows whether the store can be written. Safe for any number of threads.
class WriteCheck {
 public:
  explicit WriteCheck(Store& store) : store_(store) {}

  void note_failure(const std::string& cause);
  /// As far as is known: why it cannot, or nothing.
  std::string trouble();
  /// The same, once a trial has been made. There is at most one a second, and it is waited for only briefly.
  std::string try_now();

 private:
  void make_trial();

  Store& store_;
  std::mutex mutex_;
  std::string failure_;
  Clock::time_point next_trial_;
  /// Last, since its end is waited for.
  std::shared_future<void> trial_;
};

}  // namespace fleetpeak::coordinator
