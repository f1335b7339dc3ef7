#include "coordinator/runs/queries.h"

#include <spdlog/spdlog.h>

#include "coordinator/job/destination.h"
#include "coordinator/report/history.h"

namespace fleetpeak::coordinator {

pb::History history_of(Store& store, const pb::HistoryRequest& request, const Standards& standards) {
  pb::History history;
  history.set_schema(report_schema);
  const int last = static_cast<int>(std::clamp(request.last(), 1U, most_runs_listed));
  if (request.subject().empty()) {
    for (const pb::RunSummary& run : store.runs(last)) *history.add_runs() = run;
    return history;
  }
  for (std::vector<Visit>& visits : store.visits(request.subject(), last))
    *history.add_cards() = card_history(std::move(visits), standards);
  for (pb::NetworkVisit& visit : store.network_visits(request.subject(), last))
    *history.add_network() = std::move(visit);
  return history;
}

pb::Report judged_run(Store& store, const std::string& typed_id,
                      const std::function<Standards(const SiteFiles&)>& choose) {
  StoredRun stored = store.load(store.find_run(typed_id == "latest" ? "" : typed_id));
  assess(stored.report, store, choose(stored.files));
  return std::move(stored.report);
}

Standards standards_from(const SiteFiles& files, const std::string& table_name,
                         const std::string& policy_name) {
  peaks::Table table = files.builtin_table ? peaks::Table::builtin() : peaks::Table();
  table.overlay(files.table_toml, table_name);
  Policy policy = Policy::builtin();
  policy.overlay(files.policy_toml, policy_name);
  if (policy_name != stored_policy) {
    for (const std::string& doubt : policy.doubts(table)) spdlog::warn("{}", doubt);
  }
  return {std::move(table), std::move(policy)};
}

}  // namespace fleetpeak::coordinator
