#include "coordinator/fleet/view_changes.h"

#include <fmt/format.h>

#include <map>
#include <set>

#include "common/input.h"
#include "coordinator/judge/judge.h"
#include "coordinator/view/entries.h"

namespace fleetpeak::coordinator {
namespace {

// Enough to give a model's median within 0.2%, and few enough that a node's verdict takes milliseconds.
constexpr int peers_wanted = 200;

void save_node(Store& store, bool simulated, pb::Node node) {
  settle_verdicts(node);
  store.save_fleet_node(simulated, std::move(node));
}

// A run of a few tests does not push out a whole one of the same day.
bool supersedes(const PeerRun& now, const PeerRun& before) {
  constexpr std::int64_t day_seconds = 86400;
  return before.reported_at <= now.reported_at &&
         (before.tests <= now.tests || before.reported_at < now.reported_at - day_seconds);
}

void offer_as_peer(Store& store, const pb::Run& run, const pb::Gpu& gpu, double reported_at) {
  if (gpu.verdict() == pb::UNTESTED || gpu.results().empty()) return;
  const PeerRun now{static_cast<std::int64_t>(reported_at), gpu.results_size()};
  const std::optional<PeerRun> before = store.peer_run(run, gpu);
  if (!before || supersedes(now, *before)) store.set_peer_run(run, gpu, now);
}

void enter_node(Store& store, const pb::Run& run, const pb::Node& judged, double reported_at) {
  const std::optional<pb::Node> before = store.fleet_node({run.simulated(), judged.host()});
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
    std::optional<FleetCard> known = store.fleet_card(run.simulated(), gpu.uuid());
    const std::string former_host = known ? known->host : "";
    if (former_host != judged.host() && !former_host.empty()) former_hosts.insert(former_host);
    pb::Gpu card =
        card_entry(known ? std::optional(std::move(known->gpu)) : std::nullopt, run, gpu, reported_at);
    if (former_host != judged.host() && (late || card.run() != run.id())) {
      // It has been seen elsewhere since, or has left, and stays where it is.
      store.save_fleet_card(run.simulated(), card);
    } else {
      cards[gpu.uuid()] = std::move(card);
    }
    offer_as_peer(store, run, gpu, reported_at);
  }
  for (auto& [uuid, card] : cards) *node.add_gpus() = std::move(card);
  save_node(store, run.simulated(), std::move(node));
  for (const std::string& host : former_hosts) {
    if (std::optional<pb::Node> former = store.fleet_node({run.simulated(), host}))
      save_node(store, run.simulated(), *std::move(former));
  }
}

}  // namespace

void choose_peers(Store& store, const pb::Report& measured, double not_before) {
  std::map<std::string, int> cards_by_model;
  std::set<std::string_view> own;
  for (const pb::Node& node : measured.nodes()) {
    for (const pb::Gpu& gpu : node.gpus()) {
      ++cards_by_model[gpu.model()];
      own.insert(gpu.uuid());
    }
  }
  std::vector<VisitId> peers;
  for (const auto& [model, cards] : cards_by_model) {
    // The order of UUIDs has nothing to do with racks or with who reported last.
    int lacking = peers_wanted - cards;
    store.offer_peers(measured.run(), model, not_before, [&](VisitId card, const std::string& uuid) {
      if (own.contains(uuid)) return lacking > 0;
      if (lacking > 0) peers.push_back(card);
      return --lacking > 0;
    });
  }
  store.set_peers(measured.run(), peers);
}

void enter_in_view(Store& store, const pb::Report& report, double reported_at) {
  for (const pb::Node& judged : report.nodes()) enter_node(store, report.run(), judged, reported_at);
}

std::vector<std::string> clear_in_view(Store& store, const std::string& subject, bool forget) {
  std::vector<std::string> lines;
  bool found = false;
  for (const bool simulated : {false, true}) {
    std::optional<pb::Node> node = store.fleet_node({simulated, subject});
    const bool whole_node = node.has_value();
    if (!whole_node) {
      const std::optional<FleetCard> card = store.fleet_card(simulated, subject);
      if (card) node = store.fleet_node({simulated, card->host});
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
    save_node(store, simulated, *node);
    if (forget && whole_node) store.delete_fleet_node({simulated, subject});
    // A simulated node that shares a real one's name is left alone.
    break;
  }
  if (!found)
    throw InputError(
        fmt::format("the fleet view has no host or card '{}'; give a card's whole UUID", subject));
  return lines;
}

}  // namespace fleetpeak::coordinator
