// The store's part in the fleet coordinator: the fleet view, peers from other runs, and retention.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/input.h"
#include "coordinator/judge/judge.h"
#include "coordinator/store/store.h"
#include "coordinator/view/entries.h"

namespace fleetpeak::coordinator {
namespace {

// Enough to give a model's median within 0.2%, and few enough that a node's verdict takes milliseconds.
constexpr int peers_wanted = 200;

template <typename Record>
std::optional<Record> only_record(Query& query) {
  if (!query.next()) return std::nullopt;
  Record record;
  query.read(0, record);
  return record;
}

}  // namespace

void Store::choose_peers(const pb::Report& report, double not_before) {
  const pb::Run& run = report.run();
  std::map<std::string, int> cards_by_model;
  std::set<std::string_view> own;
  for (const pb::Node& node : report.nodes()) {
    for (const pb::Gpu& gpu : node.gpus()) {
      ++cards_by_model[gpu.model()];
      own.insert(gpu.uuid());
    }
  }
  std::vector<std::int64_t> peers;
  for (auto [model, cards] : cards_by_model) {
    // In the order of their UUIDs, which has nothing to do with racks or with who reported last.
    Query latest = database_.query(
        "SELECT card, uuid FROM latest_cards WHERE simulated = ? AND suite = ? AND model = ? AND reported_at "
        ">= ? ORDER BY uuid");
    for (latest.with(run.simulated(), run.suite(), model, static_cast<std::int64_t>(not_before));
         cards < peers_wanted && latest.next();) {
      if (own.contains(latest.text(1))) continue;
      peers.push_back(latest.integer(0));
      ++cards;
    }
  }
  database_.run("UPDATE runs SET peers = ? WHERE id = ?", fmt::format("{}", fmt::join(peers, ",")), run.id());
}

pb::Report Store::load_peers(const std::string& run_id) {
  pb::Report others;
  std::map<std::string, pb::Node*> nodes;
  database_.transaction("BEGIN", [&] {
    Query run = database_.query("SELECT peers FROM runs WHERE id = ?");
    if (!run.with(run_id).next()) return;
    for (const std::string& card : split(run.text(0), ',')) {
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
  auto node =
      only_record<pb::Node>(database_.query("SELECT record FROM fleet_nodes WHERE simulated = ? AND host = ?")
                                .with(key.simulated, key.host));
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
  settle_verdicts(node);
  node.clear_gpus();
  database_.run(
      "INSERT INTO fleet_nodes (simulated, host, verdict, record) VALUES (?1, ?2, ?3, ?4) "
      "ON CONFLICT DO UPDATE SET verdict = ?3, record = ?4, changes = changes + 1",
      simulated, node.host(), node.verdict(), node);
}

void Store::enter_in_fleet(const pb::Report& report, double reported_at) {
  const pb::Run& run = report.run();
  const std::int64_t number = run_number(run.id());
  for (const pb::Node& judged : report.nodes()) {
    const std::optional<pb::Node> before = fleet_node({run.simulated(), judged.host()});
    const bool late = before && before->reported_at() > reported_at;
    pb::Node node = node_entry(before, run, judged, reported_at);
    node.clear_gpus();
    std::map<std::string, pb::Gpu> cards;
    for (const pb::Gpu& card : before ? before->gpus() : node.gpus()) {
      if (late || !has_left(card, judged)) cards[card.uuid()] = card;
    }
    std::set<std::string> former_hosts;
    for (const pb::Gpu& gpu : judged.gpus()) {
      // By UUID, wherever it was: a card takes its failures with it.
      Query known = database_.query("SELECT record, host FROM fleet_cards WHERE simulated = ? AND uuid = ?");
      const auto earlier = only_record<pb::Gpu>(known.with(run.simulated(), gpu.uuid()));
      const std::string former_host = earlier ? known.text(1) : "";
      if (former_host != judged.host() && !former_host.empty()) former_hosts.insert(former_host);
      pb::Gpu card = card_entry(earlier, run, gpu, reported_at);
      if (former_host != judged.host() && (late || card.run() != run.id())) {
        // It has been seen elsewhere since, or has left, and stays where it is.
        database_.run(
            "INSERT INTO fleet_cards VALUES (?1, ?2, NULL, ?3) ON CONFLICT DO UPDATE SET record = ?3",
            run.simulated(), gpu.uuid(), card);
      } else {
        cards[gpu.uuid()] = std::move(card);
      }
      if (gpu.verdict() == pb::UNTESTED || gpu.results().empty()) continue;
      // A run of a few tests does not push out a whole one of the same day.
      database_.run(
          "INSERT INTO latest_cards SELECT ?1, ?2, ?3, uuid, number, ?6, tests FROM cards WHERE uuid = ?4 "
          "AND run = ?5 "
          "ON CONFLICT DO UPDATE SET card = excluded.card, reported_at = ?6, tests = excluded.tests "
          "WHERE reported_at <= ?6 AND (tests <= excluded.tests OR reported_at < ?6 - 86400)",
          run.simulated(), run.suite(), gpu.model(), gpu.uuid(), number,
          static_cast<std::int64_t>(reported_at));
    }
    for (auto& [uuid, card] : cards) *node.add_gpus() = std::move(card);
    save_fleet_node(run.simulated(), std::move(node));
    for (const std::string& host : former_hosts) {
      if (std::optional<pb::Node> former = fleet_node({run.simulated(), host}))
        save_fleet_node(run.simulated(), *std::move(former));
    }
  }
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

std::vector<std::string> Store::clear(const std::string& subject, bool forget) {
  std::vector<std::string> lines;
  bool found = false;
  for (const bool simulated : {false, true}) {
    std::optional<pb::Node> node = fleet_node({simulated, subject});
    const bool whole_node = node.has_value();
    if (!whole_node) {
      Query card = database_.query(
          "SELECT host FROM fleet_cards WHERE simulated = ? AND uuid = ? AND host IS NOT NULL");
      if (card.with(simulated, subject).next()) node = fleet_node({simulated, card.text(0)});
    }
    if (!node) continue;
    found = true;
    const auto tell = [&](const std::string& what, const std::vector<std::string>& codes) {
      if (!codes.empty())
        lines.push_back(
            fmt::format("{}{}: cleared {}", what, simulated ? " (simulated)" : "", joined(codes)));
    };
    if (forget) {
      // Its cards keep their failures, in case they turn up elsewhere.
      erase_where(*node->mutable_gpus(),
                  [&](const pb::Gpu& gpu) { return whole_node || gpu.uuid() == subject; });
      lines.push_back(subject + ": taken out of the fleet view");
    } else if (whole_node) {
      tell(subject, clear_failures(*node));
    }
    for (pb::Gpu& gpu : *node->mutable_gpus()) {
      if (whole_node || gpu.uuid() == subject) tell(node->host() + " " + gpu.uuid(), clear_failures(gpu));
    }
    save_fleet_node(simulated, *node);
    if (forget && whole_node)
      database_.run("DELETE FROM fleet_nodes WHERE simulated = ? AND host = ?", simulated, subject);
    // A simulated node that shares a real one's name is left alone.
    break;
  }
  if (!found)
    throw InputError(
        fmt::format("the fleet view has no host or card '{}'; give a card's whole UUID", subject));
  return lines;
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
