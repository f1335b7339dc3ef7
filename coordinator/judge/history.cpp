#include "coordinator/judge/history.h"

#include <fmt/format.h>

#include <algorithm>

#include "catalog/screen.h"
#include "coordinator/judge/readings.h"

namespace fleetpeak::coordinator {

pb::Sighting sighting_of(const pb::Run& run, const pb::Node& node, const pb::Gpu& gpu) {
  pb::Sighting sighting;
  sighting.set_run(run.id());
  sighting.set_started(run.started());
  sighting.set_host(node.host());
  sighting.set_pci_bus_id(gpu.pci_bus_id());
  sighting.set_driver(node.driver());
  sighting.set_vbios(gpu.vbios());
  if (gpu.has_power_limit_w()) sighting.set_power_limit_w(gpu.power_limit_w());
  if (gpu.has_ecc_enabled()) sighting.set_ecc_enabled(gpu.ecc_enabled());
  return sighting;
}

std::vector<std::string> changes_between(const pb::Sighting& then, const pb::Sighting& now) {
  std::vector<std::string> changes;
  const auto compare = [&](const char* what, const auto& describe) {
    const std::string before = describe(then);
    const std::string after = describe(now);
    if (before != after && !before.empty() && !after.empty()) {
      changes.push_back(fmt::format("{} from {} to {}", what, before, after));
    }
  };
  compare("driver", [](const pb::Sighting& at) { return at.driver(); });
  compare("VBIOS", [](const pb::Sighting& at) { return at.vbios(); });
  compare("slot", [](const pb::Sighting& at) { return at.host() + " " + at.pci_bus_id(); });
  compare("power limit", [](const pb::Sighting& at) {
    return at.has_power_limit_w() ? fmt::format("{:.0f} W", at.power_limit_w()) : "";
  });
  compare("ECC", [](const pb::Sighting& at) {
    return !at.has_ecc_enabled() ? "" : at.ecc_enabled() ? "on" : "off";
  });
  return changes;
}

CardPast past_of(const pb::Run& run, const pb::Gpu& gpu, std::vector<Visit> visits,
                 const Standards& standards, const std::string& driver) {
  for (Visit& visit : visits) settle_readings({visit.run, visit.node, visit.gpu, standards.of(visit.gpu)});
  CardPast past;
  for (const pb::Result& result : gpu.results()) {
    const double plausible = result.value() * standards.of(gpu).test(result.test()).limits.implausible_factor;
    const Visit* best_visit = nullptr;
    const pb::Result* best = nullptr;
    double since_change = 0;
    for (const Visit& visit : visits) {
      const pb::Result* earlier = find_result(visit.gpu, result.test());
      if (earlier == nullptr || !counts_as_speed(*earlier) || earlier->kernel() != result.kernel() ||
          earlier->kernel_version() != result.kernel_version() ||
          !are_like_lengths(result.test(), planned_seconds(run.tests(), result.test()),
                            planned_seconds(visit.run.tests(), result.test())) ||
          (!earlier->has_peak() && earlier->value() > plausible)) {
        continue;
      }
      if (visit.node.driver() == driver && visit.gpu.vbios() == gpu.vbios())
        since_change = std::max(since_change, earlier->value());
      if (best != nullptr && earlier->value() <= best->value()) continue;
      best_visit = &visit;
      best = earlier;
    }
    if (best == nullptr) continue;
    std::vector<pb::Sighting>& seen = past.sightings;
    const auto place = std::ranges::find(seen, best_visit->run.id(), &pb::Sighting::run) - seen.begin();
    if (place == std::ssize(seen))
      seen.push_back(sighting_of(best_visit->run, best_visit->node, best_visit->gpu));
    pb::Baseline baseline;
    baseline.set_value(best->value());
    baseline.set_past(static_cast<unsigned>(place));
    if (since_change > 0 && since_change < best->value()) baseline.set_value_since_change(since_change);
    if (best->has_clock_mhz()) baseline.set_clock_mhz(best->clock_mhz());
    past.bests.push_back({result.test(), result.attempt(), std::move(baseline)});
  }
  return past;
}

bool proves_kernel(const pb::Gpu& gpu, const pb::Result& result) {
  if (!result.unproven() || !result.verified() || !result.excluded().empty()) return false;
  // A race in its kernels may stay hidden for many runs.
  if (is_screen(result.test())) return false;
  if (result.has_ops_per_clock_per_sm() && result.has_table_ops_per_clock_per_sm()) {
    return reaches_table(result);
  }
  // A copy from a card to itself crosses no link.
  if (result.copies_size() == 1 && result.copies(0).pci_bus_id() == gpu.pci_bus_id()) return false;
  // Other tests reach no fixed share of the table, so for them it is enough that a rated card passed.
  return gpu.verdict() == pb::PASS;
}

}  // namespace fleetpeak::coordinator
