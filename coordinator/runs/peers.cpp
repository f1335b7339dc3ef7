#include "coordinator/runs/peers.h"

#include <algorithm>
#include <map>

#include "catalog/planned.h"

namespace fleetpeak::coordinator {
namespace {

// Runs of version 1 do not say, and there a suite's name stood for its seed.
bool have_one_workload(const pb::Run& one, const pb::Run& other) {
  return one.workload().empty() || other.workload().empty() ? one.suite() == other.suite()
                                                            : one.workload() == other.workload();
}

void take_results(const pb::Run& run, const Visit& visit,
                  google::protobuf::RepeatedPtrField<pb::Result>& from, pb::Gpu& peer) {
  const int from_later_visits = peer.results_size();
  const bool same_answers = have_one_workload(run, visit.run);
  for (pb::Result& result : from) {
    const auto planned = std::ranges::find(run.tests(), result.test(), &pb::Test::name);
    const auto same_test = [&](const pb::Result& later) { return later.test() == result.test(); };
    // A card's PCIe link shows only in its host copies.
    const bool wanted = planned != run.tests().end()
                            ? are_like_lengths(result.test(), planned->seconds(),
                                               planned_seconds(visit.run.tests(), result.test()))
                            : is_kind(result.test(), TestKind::host_link);
    if (!wanted || std::any_of(peer.results().begin(), peer.results().begin() + from_later_visits, same_test))
      continue;
    if (!same_answers) result.clear_digest();
    peer.add_results()->Swap(&result);
  }
}

}  // namespace

pb::Report load_peers(Store& store, const pb::Run& run, const pb::RunContext& context) {
  pb::Report others;
  std::map<std::string, std::pair<pb::Node*, std::string>> nodes;
  for (const pb::RunContext::Peer& peer : context.peers()) {
    pb::Gpu* card = nullptr;
    for (const VisitId id : peer.visits()) {
      std::optional<Visit> visit;
      store.consistently([&] { visit = store.load_visit(id); });
      if (!visit) continue;
      google::protobuf::RepeatedPtrField<pb::Result> results;
      results.Swap(visit->gpu.mutable_results());
      if (card == nullptr) {
        auto& [node, started] = nodes[visit->node.host()];
        if (node == nullptr) *(node = others.add_nodes()) = visit->node;
        // Its cards may have been tested one by one, and under different drivers.
        if (visit->run.started() >= started) {
          started = visit->run.started();
          node->set_driver(visit->node.driver());
        }
        *(card = node->add_gpus()) = visit->gpu;
      }
      // Figures from before it was set otherwise are not those of the card that it is now.
      if (visit->gpu.ecc_enabled() == card->ecc_enabled() &&
          visit->gpu.power_limit_w() == card->power_limit_w())
        take_results(run, *visit, results, *card);
    }
  }
  return others;
}

}  // namespace fleetpeak::coordinator
