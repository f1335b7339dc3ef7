#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "coordinator/store/store.h"

namespace fleetpeak::coordinator {

/// Tests by card UUID.
using Repeats = std::map<std::string, std::vector<std::string>>;

/// Where a run is kept and judged: a database here, or a fleet coordinator. `enqueue` and `commit` are
/// for any number of threads, the rest for one at a time.
class Destination {
 public:
  virtual ~Destination() = default;

  virtual void begin_run(const pb::Run& run) = 0;
  /// Updates are written in the order of these calls.
  void enqueue(pb::Update update);
  /// Returns once all that was enqueued is written. Threads that arrive during one write share the next.
  void commit();

  /// Of the report so far, which may be left judged.
  virtual Repeats find_suspects(pb::Report& report) = 0;
  /// Judges the whole run and keeps the verdict.
  virtual pb::Report conclude(pb::Report report) = 0;

 protected:
  /// Called with `writing` held.
  virtual void write(std::vector<pb::Update> updates) = 0;
  /// Whether anything has been enqueued since this was last asked.
  bool take_news() { return news_.exchange(false); }

  std::mutex writing;

 private:
  std::mutex queue_mutex_;
  std::vector<pb::Update> queue_;
  std::atomic<bool> news_ = true;
};

/// Of a judged report.
Repeats repeats_of(const pb::Report& report);

/// A report's measurements without what was judged of them, in updates of a few megabytes at most.
void for_each_update(const pb::Report& report, const std::function<void(pb::Update)>& visit);

/// The run's card history and peers from other runs, the verdicts, and the suggestion.
void assess(pb::Report& report, Store& store, const Standards& standards);

}  // namespace fleetpeak::coordinator
