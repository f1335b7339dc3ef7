#include "coordinator/report/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/input.h"
#include "common/statistics.h"
#include "coordinator/judge/card.h"
#include "coordinator/judge/history.h"
#include "coordinator/judge/link_figures.h"
#include "coordinator/words.h"

namespace fleetpeak::coordinator {
namespace {

constexpr int most_shown = 40;

using Placed = std::pair<const pb::Node*, const pb::Gpu*>;

struct Pairs {
  pb::Comparison::Figure* figure = nullptr;
  std::vector<double> before, after;
};

pb::RunSummary summary_of(const pb::Report& report) {
  pb::RunSummary summary;
  *summary.mutable_run() = report.run();
  summary.set_verdict(report.verdict());
  summary.set_node_count(report.nodes_size());
  for (const pb::Node& node : report.nodes()) summary.set_gpu_count(summary.gpu_count() + node.gpus_size());
  return summary;
}

void set_values(pb::Comparison::Figure& figure, double before, double after) {
  figure.set_before(before);
  figure.set_after(after);
  figure.set_change(after / before - 1);
}

pb::Comparison::Card card_at(const pb::Node& node, const pb::Gpu& gpu) {
  pb::Comparison::Card card;
  card.set_host(node.host());
  card.set_index(gpu.index());
  card.set_uuid(gpu.uuid());
  return card;
}

std::vector<std::string> what_moved(const pb::Comparison::Card& card) {
  std::vector<std::string> parts;
  std::vector<std::string> moved;
  for (const auto& figure : card.figures())
    moved.push_back(fmt::format("{} {:+.0f}%", figure.test(), 100 * figure.change()));
  if (!moved.empty()) parts.push_back(listed(moved, 3));
  parts.insert(parts.end(), card.changes().begin(), card.changes().end());
  return parts;
}

std::vector<std::string> what_moved(const pb::Comparison::Node& node) {
  std::vector<std::string> moved;
  const auto tell = [&](const pb::Comparison::Figure& of) {
    moved.push_back(
        fmt::format("{} from {} to {}", of.test(), figure(of.before()), figure(of.after(), of.unit())));
  };
  if (node.has_network()) tell(node.network());
  std::ranges::for_each(node.figures(), tell);
  return moved;
}

std::string place_of(const pb::Comparison::Card& card) {
  return fmt::format("{} GPU {}", card.host(), card.index());
}
std::string place_of(const pb::Comparison::Node& node) { return node.host(); }

template <typename Subject>
std::string difference_text(const Subject& subject) {
  if (subject.before() == pb::VERDICT_UNSPECIFIED) return "new, " + name_of(subject.after());
  if (subject.after() == pb::VERDICT_UNSPECIFIED) return "gone";
  std::vector<std::string> parts = what_moved(subject);
  if (subject.before() != subject.after())
    parts.insert(parts.begin(), name_of(subject.before()) + " to " + name_of(subject.after()));
  return joined(parts, "; ");
}

template <typename Subject>
void write_differences(Page& page, const google::protobuf::RepeatedPtrField<Subject>& subjects, bool all) {
  const int shown = all ? subjects.size() : std::min(subjects.size(), most_shown);
  for (int i = 0; i < shown; ++i)
    page.paragraph(place_of(subjects[i]) + ": " + difference_text(subjects[i]), 2);
  if (shown < subjects.size())
    page.paragraph(fmt::format("{} more (--all shows each)", subjects.size() - shown), 2);
}

void compare_own_results(const pb::Node& then, const pb::Node& now, const Standards& standards,
                         pb::Comparison::Node& node) {
  for (const pb::Result& result : now.results()) {
    const pb::Result* old = find_result(then, result.test());
    if (old == nullptr || !old->excluded().empty() || !result.excluded().empty() || !old->has_value() ||
        !result.has_value() ||
        std::abs(result.value() / old->value() - 1) < standards.limits(now, result.test()).warn) {
      continue;
    }
    pb::Comparison::Figure& moved = *node.add_figures();
    moved.set_test(result.test());
    moved.set_unit(result.unit());
    set_values(moved, old->value(), result.value());
  }
}

void compare_nodes(const pb::Report& before, const pb::Report& after, const Standards& standards,
                   pb::Comparison& comparison) {
  std::map<std::string_view, const pb::Node*> earlier;
  for (const pb::Node& node : before.nodes()) earlier[node.host()] = &node;
  for (const pb::Node& now : after.nodes()) {
    pb::Comparison::Node node;
    node.set_host(now.host());
    node.set_after(now.verdict());
    if (const auto match = earlier.extract(now.host())) {
      node.set_before(match.mapped()->verdict());
      compare_own_results(*match.mapped(), now, standards, node);
      const double then = link_figures(match.mapped()->network()).gb_per_s();
      const double speed = link_figures(now.network()).gb_per_s();
      if (then > 0 && speed > 0 &&
          std::abs(speed / then - 1) >= standards.limits(now, test_of_kind(TestKind::exchange)).warn) {
        node.mutable_network()->set_test(test_of_kind(TestKind::exchange));
        node.mutable_network()->set_unit("GB/s");
        set_values(*node.mutable_network(), then, speed);
      }
    }
    if (node.before() != node.after() || node.has_network() || !node.figures().empty())
      *comparison.add_nodes() = node;
  }
  for (const auto& [host, gone] : earlier) {
    pb::Comparison::Node& node = *comparison.add_nodes();
    node.set_host(gone->host());
    node.set_before(gone->verdict());
  }
  std::stable_sort(comparison.mutable_nodes()->pointer_begin(), comparison.mutable_nodes()->pointer_end(),
                   [](const auto* a, const auto* b) { return a->after() > b->after(); });
}

}  // namespace

pb::Comparison compare_runs(const pb::Report& before, const pb::Report& after, const Standards& standards) {
  pb::Comparison comparison;
  comparison.set_schema(report_schema);
  *comparison.mutable_before() = summary_of(before);
  *comparison.mutable_after() = summary_of(after);
  std::map<std::string, Placed> earlier;
  for (const pb::Node& node : before.nodes()) {
    for (const pb::Gpu& gpu : node.gpus()) earlier[gpu.uuid()] = {&node, &gpu};
  }

  std::map<std::pair<std::string, std::string>, Pairs> by_model_and_test;
  const auto compare_results = [&](const pb::Gpu& then, const pb::Gpu& now, pb::Comparison::Card& card) {
    for (const pb::Result& result : now.results()) {
      const pb::Result* old = find_result(then, result.test());
      if (old == nullptr || !counts_as_speed(*old) || !counts_as_speed(result)) continue;
      pb::Comparison::Figure figure;
      figure.set_model(now.model());
      figure.set_test(result.test());
      figure.set_unit(result.unit());
      set_values(figure, old->value(), result.value());
      Pairs& pairs = by_model_and_test[{now.model(), result.test()}];
      if (pairs.figure == nullptr) *(pairs.figure = comparison.add_medians()) = figure;
      pairs.before.push_back(old->value());
      pairs.after.push_back(result.value());
      const bool moved = std::abs(figure.change()) >= standards.of(now).test(result.test()).least_change();
      if (moved) *card.add_figures() = figure;
      pb::Comparison::Figure& sum = *pairs.figure;
      sum.set_cards_compared(sum.cards_compared() + 1);
      sum.set_cards_slower(sum.cards_slower() + (moved && figure.change() < 0 ? 1 : 0));
      sum.set_cards_faster(sum.cards_faster() + (moved && figure.change() > 0 ? 1 : 0));
    }
    std::sort(card.mutable_figures()->pointer_begin(), card.mutable_figures()->pointer_end(),
              [](const auto* a, const auto* b) { return std::abs(a->change()) > std::abs(b->change()); });
  };

  for (const pb::Node& node : after.nodes()) {
    for (const pb::Gpu& gpu : node.gpus()) {
      pb::Comparison::Card card = card_at(node, gpu);
      card.set_after(gpu.verdict());
      if (const auto match = earlier.extract(gpu.uuid())) {
        const auto [old_node, old_gpu] = match.mapped();
        card.set_before(old_gpu->verdict());
        for (const std::string& change : changes_between(sighting_of(before.run(), *old_node, *old_gpu),
                                                         sighting_of(after.run(), node, gpu))) {
          card.add_changes(change);
        }
        compare_results(*old_gpu, gpu, card);
      }
      if (card.before() != card.after() || !card.changes().empty() || !card.figures().empty())
        *comparison.add_cards() = card;
    }
  }
  for (const auto& [uuid, place] : earlier) {
    (*comparison.add_cards() = card_at(*place.first, *place.second)).set_before(place.second->verdict());
  }
  for (auto& [key, pairs] : by_model_and_test)
    set_values(*pairs.figure, median(pairs.before), median(pairs.after));
  std::stable_sort(comparison.mutable_cards()->pointer_begin(), comparison.mutable_cards()->pointer_end(),
                   [](const auto* a, const auto* b) { return a->after() > b->after(); });
  compare_nodes(before, after, standards, comparison);
  return comparison;
}

void write_comparison(Page& page, const pb::Comparison& comparison, bool all) {
  std::vector<Row> runs{{"", "run", "suite", "GPUs", "verdict", ""}};
  for (const auto& [label, summary] :
       {std::pair("before", &comparison.before()), std::pair("after", &comparison.after())}) {
    runs.push_back({label, summary->run().id(), summary->run().suite(), std::to_string(summary->gpu_count()),
                    name_of(summary->verdict()), summary->run().simulated() ? "simulated" : ""});
  }
  page.table(runs, "lllrll");

  std::map<std::string, std::vector<Row>> tables;
  const auto count = [](unsigned cards) { return cards > 0 ? std::to_string(cards) : ""; };
  for (const pb::Comparison::Figure& middle : comparison.medians()) {
    const Row header{"test", "before", "after", "", "change", "cards", "slower", "faster"};
    tables.try_emplace(middle.model(), 1, header)
        .first->second.push_back({middle.test(), figure(middle.before()), figure(middle.after()),
                                  middle.unit(), fmt::format("{:+.1f}%", 100 * middle.change()),
                                  count(middle.cards_compared()), count(middle.cards_slower()),
                                  count(middle.cards_faster())});
  }
  for (const auto& [model, rows] : tables) {
    page.heading(model + ", median of the cards in both runs");
    page.table(rows, "lrrlrrrr");
  }

  if (!comparison.nodes().empty()) page.heading("Nodes that differ");
  write_differences(page, comparison.nodes(), all);
  page.heading(comparison.cards().empty() ? "No card differs" : "Cards that differ");
  write_differences(page, comparison.cards(), all);
}

}  // namespace fleetpeak::coordinator
