// The store's part in the fleet coordinator: the fleet view, peers from other runs, and retention.
#include <fmt/format.h>

#include <map>

#include "common/input.h"
#include "coordinator/store/store.h"

namespace fleetpeak::coordinator {

void Store::offer_peers(const pb::Run& run, const std::string& model, double not_before,
                        const std::function<bool(VisitId, const std::string& uuid)>& take) {
  Query latest = database_.query(
      "SELECT card, uuid FROM latest_cards WHERE simulated = ? AND suite = ? AND model = ? AND reported_at "
      ">= ? "
      "ORDER BY uuid");
  latest.with(run.simulated(), run.suite(), model, static_cast<std::int64_t>(not_before));
  while (latest.next() && take(latest.integer(0), latest.text(1))) {
  }
}

std::optional<PeerRun> Store::peer_run(const pb::Run& run, const pb::Gpu& gpu) {
  Query row = database_.query(
      "SELECT reported_at, tests FROM latest_cards WHERE simulated = ? AND suite = ? AND model = ? AND uuid "
      "= ?");
  if (!row.with(run.simulated(), run.suite(), gpu.model(), gpu.uuid()).next()) return std::nullopt;
  return PeerRun{row.integer(0), row.integer(1)};
}

void Store::set_peer_run(const pb::Run& run, const pb::Gpu& gpu, PeerRun now) {
  database_.run(
      "INSERT OR REPLACE INTO latest_cards SELECT ?, ?, ?, uuid, number, ?, ? FROM cards WHERE uuid = ? AND "
      "run = ?",
      run.simulated(), run.suite(), gpu.model(), now.reported_at, now.tests, gpu.uuid(),
      run_number(run.id()));
}

void Store::set_peers(const pb::Run& run, const std::vector<VisitId>& peers) {
  database_.run("UPDATE runs SET peers = ? WHERE id = ?", fmt::format("{}", fmt::join(peers, ",")), run.id());
}

pb::Report Store::load_peers(const pb::Run& run) {
  pb::Report others;
  std::map<std::string, pb::Node*> nodes;
  consistently([&] {
    Query row = database_.query("SELECT peers FROM runs WHERE id = ?");
    if (!row.with(run.id()).next()) return;
    for (const std::string& card : split(row.text(0), ',')) {
      // Retention may have taken it since.
      if (!database_.query("SELECT 1 FROM cards WHERE number = ?").with(std::stoll(card)).next()) continue;
      Visit visit = load_visit(std::stoll(card));
      pb::Node*& node = nodes[visit.node.host()];
      if (node == nullptr) *(node = others.add_nodes()) = std::move(visit.node);
      *node->add_gpus() = std::move(visit.gpu);
    }
  });
  return others;
}

std::optional<pb::Node> Store::fleet_node(const FleetHost& key) {
  auto node = database_.query("SELECT record FROM fleet_nodes WHERE simulated = ? AND host = ?")
                  .with(key.simulated, key.host)
                  .next_record<pb::Node>();
  if (!node) return node;
  Query cards = database_.query("SELECT record FROM fleet_cards WHERE simulated = ? AND host = ?");
  for (cards.with(key.simulated, key.host); cards.next();) cards.read(0, *node->add_gpus());
  return node;
}

bool Store::is_failing(const FleetHost& key) {
  return database_.query("SELECT 1 FROM fleet_nodes WHERE simulated = ? AND host = ? AND verdict = ?")
      .with(key.simulated, key.host, pb::FAIL)
      .next();
}

void Store::save_fleet_node(bool simulated, pb::Node node) {
  database_.run("UPDATE fleet_cards SET host = NULL WHERE simulated = ? AND host = ?", simulated,
                node.host());
  for (const pb::Gpu& gpu : node.gpus()) {
    database_.run("INSERT OR REPLACE INTO fleet_cards VALUES (?, ?, ?, ?)", simulated, gpu.uuid(),
                  node.host(), gpu);
  }
  node.clear_gpus();
  database_.run(
      "INSERT INTO fleet_nodes (simulated, host, verdict, record) VALUES (?1, ?2, ?3, ?4) "
      "ON CONFLICT DO UPDATE SET verdict = ?3, record = ?4, changes = changes + 1",
      simulated, node.host(), node.verdict(), node);
}

void Store::delete_fleet_node(const FleetHost& key) {
  database_.run("DELETE FROM fleet_nodes WHERE simulated = ? AND host = ?", key.simulated, key.host);
}

std::optional<FleetCard> Store::fleet_card(bool simulated, const std::string& uuid) {
  Query row = database_.query("SELECT record, host FROM fleet_cards WHERE simulated = ? AND uuid = ?");
  std::optional<pb::Gpu> gpu = row.with(simulated, uuid).next_record<pb::Gpu>();
  return gpu ? std::optional(FleetCard{*std::move(gpu), row.text(1)}) : std::nullopt;
}

void Store::save_fleet_card(bool simulated, const pb::Gpu& card) {
  database_.run("INSERT INTO fleet_cards VALUES (?1, ?2, NULL, ?3) ON CONFLICT DO UPDATE SET record = ?3",
                simulated, card.uuid(), card);
}

std::vector<FleetHost> Store::fleet_hosts() {
  std::vector<FleetHost> hosts;
  for (Query rows =
           database_.query("SELECT simulated, host, verdict, announced, changes, handled FROM fleet_nodes");
       rows.next();) {
    hosts.push_back({rows.integer(0) != 0, rows.text(1), static_cast<pb::Verdict>(rows.integer(2)),
                     static_cast<pb::Verdict>(rows.integer(3)), rows.integer(4), rows.integer(5)});
  }
  return hosts;
}

void Store::mark_handled(const FleetHost& host) {
  database_.run("UPDATE fleet_nodes SET announced = ?, handled = ? WHERE simulated = ? AND host = ?",
                host.announced, host.handled, host.simulated, host.host);
}

std::optional<std::string> Store::overdue_run(double now) {
  Query run = database_.query("SELECT id FROM runs WHERE due > 0 AND due < ? LIMIT 1");
  return run.with(static_cast<std::int64_t>(now)).next() ? std::optional(run.text(0)) : std::nullopt;
}

bool Store::delete_run_before(const std::string& started) {
  std::int64_t run = 0;
  if (Query oldest = database_.query("SELECT number FROM runs WHERE started < ? AND due = 0 LIMIT 1");
      oldest.with(started).next()) {
    run = oldest.integer(0);
  } else {
    return false;
  }
  database_.run("DELETE FROM outcomes WHERE card IN (SELECT number FROM cards WHERE run = ?)", run);
  database_.run("DELETE FROM latest_cards WHERE card IN (SELECT number FROM cards WHERE run = ?)", run);
  database_.run("DELETE FROM cards WHERE run = ?", run);
  database_.run("DELETE FROM exchanges WHERE run = ?", run);
  database_.run("DELETE FROM nodes WHERE run = ?", run);
  database_.run("DELETE FROM runs WHERE number = ?", run);
  return true;
}

}  // namespace fleetpeak::coordinator
