// What the store keeps of each node's inspections from one run to the next.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "coordinator/store/sqlite.h"

namespace fleetpeak::coordinator {

/// Runs of `inspect` alone, one after the other, that have all shown the same.
struct Streak {
  std::int64_t digest = 0;
  /// The latest of them, unless that is also the first.
  std::string spare_run;
};

class InspectionStore {
 public:
  explicit InspectionStore(Database& database) : database_(database) {}

  std::optional<pb::LastInspection> last(bool simulated, const std::string& host);
  /// `time` is in seconds since 1970.
  void keep(bool simulated, const std::string& host, const pb::LastInspection& last, const pb::Setup& setup,
            double time);
  void forget(bool simulated, const std::string& host);

  /// Of at most so many nodes of this kind that were inspected since then, each with its host.
  std::vector<std::pair<std::string, std::string>> serialized_setups(bool simulated, const std::string& kind,
                                                                     double not_before, int most);

  Streak streak(bool simulated, const std::string& host);
  void set_streak(bool simulated, const std::string& host, const Streak& streak);

 private:
  Database& database_;
};

}  // namespace fleetpeak::coordinator
