#include "coordinator/runs/assess.h"

#include <algorithm>

#include "coordinator/judge/judge.h"
#include "coordinator/suggest/suggest.h"

namespace fleetpeak::coordinator {
namespace {

// The first few runs show what the card once did, and the last few what it did lately.
constexpr std::size_t visits_at_each_end = 3;

CardPast read_card_past(Store& store, const pb::Run& run, double days, const pb::Gpu& gpu,
                        const Standards& standards) {
  // Only runs that did as much, so that a few short ones with --only do not crowd out the rest.
  std::set<std::string> tests;
  for (const pb::Result& result : gpu.results()) tests.insert(result.test());
  std::vector<VisitId> ids = store.earlier_visits(run, days, gpu.uuid(), *tests.begin(), tests.size());
  if (ids.size() > 2 * visits_at_each_end)
    ids.erase(ids.begin() + visits_at_each_end, ids.end() - visits_at_each_end);
  std::vector<Visit> visits;
  visits.reserve(ids.size());
  for (const VisitId id : ids) visits.push_back(store.load_visit(id));
  return past_of(gpu, std::move(visits), standards);
}

Proof proof_by(const pb::Gpu& gpu, const pb::Result& result) {
  return {gpu.cc(), result.test(), result.kernel(), result.kernel_version()};
}

void apply_proofs(const std::set<Proof>& proofs, pb::Gpu& gpu) {
  if (proofs.empty()) return;
  for (pb::Result& result : *gpu.mutable_results()) {
    if (result.unproven() && proofs.contains(proof_by(gpu, result))) result.clear_unproven();
  }
  for (pb::Skip& skip : *gpu.mutable_skipped()) {
    const auto proves = [&](const Proof& proof) {
      return std::get<0>(proof) == gpu.cc() && std::get<1>(proof) == skip.test();
    };
    if (skip.unproven() && std::ranges::any_of(proofs, proves)) skip.clear_unproven();
  }
}

void apply_card_past(const CardPast& past, pb::Gpu& gpu) {
  *gpu.mutable_past() = {past.sightings.begin(), past.sightings.end()};
  for (pb::Result& result : *gpu.mutable_results()) {
    const auto best = std::ranges::find_if(past.bests, [&](const CardPast::Best& of) {
      return of.test == result.test() && of.attempt == result.attempt();
    });
    if (best != past.bests.end()) *result.mutable_baseline() = best->baseline;
  }
}

}  // namespace

void read_past(Store& store, const pb::Report& measured, const Standards& standards, Past& past) {
  const pb::Run& run = measured.run();
  past.peers = store.load_peers(run);
  if (!store.has_earlier_runs(run)) return;
  past.proofs = store.earlier_proofs(run);
  for (const pb::Node& node : measured.nodes()) {
    const double days = standards.limits(node).history_days;
    if (days == 0) continue;
    // A transaction for each node, so that a run that is writing never waits long.
    store.consistently([&] {
      if (auto bus = store.fuller_bus(run, days, node); !bus.empty())
        past.fuller_buses[node.host()] = std::move(bus);
      for (const pb::Gpu& gpu : node.gpus()) {
        if (!gpu.results().empty() && !past.cards.contains(gpu.uuid()))
          past.cards.emplace(gpu.uuid(), read_card_past(store, run, days, gpu, standards));
      }
    });
  }
}

pb::Report assess(pb::Report measured, const Standards& standards, const Past& past) {
  for (pb::Node& node : *measured.mutable_nodes()) {
    if (const auto bus = past.fuller_buses.find(node.host()); bus != past.fuller_buses.end())
      *node.mutable_past_pci_bus_ids() = {bus->second.begin(), bus->second.end()};
    for (pb::Gpu& gpu : *node.mutable_gpus()) {
      apply_proofs(past.proofs, gpu);
      if (const auto card = past.cards.find(gpu.uuid()); card != past.cards.end())
        apply_card_past(card->second, gpu);
    }
  }
  pb::Report report = judge(std::move(measured), standards, past.peers);
  report.set_suggestion(suggest(report, standards));
  return report;
}

pb::Report assess(Store& store, const pb::Run& run, const Standards& standards) {
  pb::Report measured = store.measurements(run);
  Past past;
  read_past(store, measured, standards, past);
  return assess(std::move(measured), standards, past);
}

void keep_verdicts(Store& store, const pb::Report& report, bool concluded) {
  std::set<Proof> proofs;
  for (const pb::Node& node : report.nodes()) {
    for (const pb::Gpu& gpu : node.gpus()) {
      for (const pb::Result& result : gpu.results()) {
        if (proves_kernel(gpu, result)) proofs.insert(proof_by(gpu, result));
      }
    }
  }
  store.atomically([&] {
    store.end_run(report, concluded);
    for (const Proof& proof : proofs) store.add_proof(report.run(), proof);
  });
}

}  // namespace fleetpeak::coordinator
