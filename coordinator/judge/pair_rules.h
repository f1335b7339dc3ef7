// Who is to blame for what went wrong in pairs: one end, a path, or a switch.
#pragma once

#include <optional>
#include <vector>

#include "coordinator/judge/fabric.h"

namespace fleetpeak::coordinator {

/// What the pairs were joined by, and what to look at for each kind of fault.
struct Medium {
  pb::Code code;
  /// "nodes" or "cards".
  const char* peers;
  const char *check_link, *check_dead_link, *check_contact, *check_all, *check_corrupter;
};

/// In a target's `needs`: the retest must pair the group's members with other nodes.
inline constexpr const char* need_of_outsiders = "nodes outside the group";
inline bool needs_outsiders(const pb::Target& target) {
  return std::ranges::count(target.needs(), need_of_outsiders) > 0;
}

/// Its partners that did well with others.
std::set<std::size_t> witnesses_against(const Fabric& fabric, const Station& station);

/// The root cause of what is wrong with its own link.
std::optional<pb::Finding> check_station(const Fabric& fabric, const Station& station, const Medium& medium);

struct PairFindings {
  std::vector<std::pair<std::size_t, pb::Finding>> of_stations;
  std::vector<pb::Finding> of_run;
  /// Pairs of good stations that were slow while all ran at once, and were not tried again.
  std::size_t crowded = 0;
};

/// Damaged data, slow uplinks and paths.
PairFindings check_pairs(const Fabric& fabric, const Medium& medium);
pb::Finding crowded_note(const std::string& test, std::size_t pairs);

/// Writes its judged figures, if it has any.
void show_figures(const Fabric& fabric, const Station& station, pb::Network& network);

}  // namespace fleetpeak::coordinator
