#include "coordinator/store/inspections.h"

namespace fleetpeak::coordinator {

std::optional<pb::LastInspection> InspectionStore::last(bool simulated, const std::string& host) {
  return database_.query("SELECT record FROM inspected WHERE simulated = ? AND host = ?")
      .with(simulated, host)
      .next_record<pb::LastInspection>();
}

void InspectionStore::keep(bool simulated, const std::string& host, const pb::LastInspection& last,
                           const pb::Setup& setup, double time) {
  database_.run(
      "INSERT INTO inspected VALUES (?1, ?2, ?3, ?4, ?5, 0, '', ?6) "
      "ON CONFLICT DO UPDATE SET kind = ?3, time = max(time, ?4), setup = ?5, record = ?6",
      simulated, host, setup.kind(), static_cast<std::int64_t>(time), setup, last);
}

void InspectionStore::forget(bool simulated, const std::string& host) {
  database_.run("DELETE FROM inspected WHERE simulated = ? AND host = ?", simulated, host);
}

std::vector<std::pair<std::string, std::string>> InspectionStore::serialized_setups(bool simulated,
                                                                                    const std::string& kind,
                                                                                    double not_before,
                                                                                    int most) {
  std::vector<std::pair<std::string, std::string>> setups;
  Query rows = database_.query(
      "SELECT host, setup FROM inspected WHERE simulated = ? AND kind = ? AND time >= ? LIMIT ?");
  for (rows.with(simulated, kind, static_cast<std::int64_t>(not_before), most); rows.next();)
    setups.emplace_back(rows.text(0), rows.text(1));
  return setups;
}

Streak InspectionStore::streak(bool simulated, const std::string& host) {
  Query row = database_.query("SELECT digest, spare_run FROM inspected WHERE simulated = ? AND host = ?");
  return row.with(simulated, host).next() ? Streak{row.integer(0), row.text(1)} : Streak();
}

void InspectionStore::set_streak(bool simulated, const std::string& host, const Streak& streak) {
  database_.run("UPDATE inspected SET digest = ?, spare_run = ? WHERE simulated = ? AND host = ?",
                streak.digest, streak.spare_run, simulated, host);
}

}  // namespace fleetpeak::coordinator
