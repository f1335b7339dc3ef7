#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "logs/digest.h"
#include "worker/child/process.h"

namespace fleetpeak::worker {

/// Follows the kernel's log through a run, or where that cannot be read, NVML's events. Its stamps drift from
/// every clock that a process can read, so an event's test is known by when the event turns up.
class LogWatch {
 public:
  explicit LogWatch(const std::filesystem::path& root);

  /// Before the load. Does nothing where the log can be read. The child that listens dies with this thread.
  void listen(Clock::time_point deadline);
  /// The card has just ended this test, so what is new of it, or of no card, came during that.
  void note_test(const std::string& bus_id, const std::string& test);
  /// Adds the events since the last call, or at first those of this boot.
  void take(pb::Inspection& inspection);

 private:
  void read_log();
  void read_listener();
  std::vector<pb::LogEvent> news();

  File log_;
  /// Why there is no log.
  std::string trouble_;
  std::string unfinished_line_;
  logs::Digest digest_;
  std::optional<Child> listener_;
  bool is_listening_ = false;
  pb::Inspection heard_;
  std::map<logs::EventKey, std::string> tests_;
};

}  // namespace fleetpeak::worker
