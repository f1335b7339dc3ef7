#pragma once

#include <functional>
#include <optional>

#include "coordinator/job/destination.h"
#include "coordinator/runs/assess.h"

namespace fleetpeak::coordinator {

/// Keeps one run in a database and judges it in this process. If the store fails it says so once and
/// gives up on it, since the verdict matters more than its record.
class DatabaseDestination : public Destination {
 public:
  /// Throws InputError for a file that is not fleetpeak's database.
  DatabaseDestination(const std::string& path, double wait_seconds, SiteFiles files,
                      const Standards& standards);

  void begin_run(const pb::Run& run) override;
  Repeats find_suspects(const pb::Run& run) override;
  pb::Report conclude(const pb::Run& run) override;

 private:
  void write(std::vector<pb::Update> updates) override;
  void try_store(const std::function<void(Store&)>& use);
  const pb::Report& judge_if_changed(const pb::Run& run);

  SiteFiles files_;
  const Standards& standards_;
  std::string run_id_;
  std::optional<Store> store_;
  Past past_;
  std::optional<pb::Report> report_;
};

}  // namespace fleetpeak::coordinator
