// The rules that hold for any result of a node: it is there, it is right, and like nodes do no better.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "coordinator/judge/readings.h"
#include "coordinator/judge/rules.h"
#include "coordinator/words.h"

namespace fleetpeak::coordinator {
namespace {

// Of two nodes, nothing shows which is the odd one.
constexpr std::size_t least_like_nodes = 3;

struct NodeResult {
  pb::Node* node;
  pb::Result* result;
};

void check_outcomes_arrived(const pb::Run& run, pb::Node& node) {
  for (const pb::Test& test : run.tests()) {
    if (!gives_node_results(test) || has_outcome(node, test.name())) continue;
    pb::Skip& skip = *node.add_skipped();
    skip.set_test(test.name());
    skip.set_cause(pb::Skip::NOT_REPORTED);
    skip.set_reason("no result arrived");
  }
  const bool nothing_ran = node.results().empty() && node.gpus().empty() && !node.has_network();
  for (const pb::Skip& skip : node.skipped()) {
    if (does_not_apply(skip) && !nothing_ran) continue;
    *node.add_findings() = make_finding(
        pb::INCOMPLETE, pb::UNTESTED, fmt::format("{} gave no result: {}.", skip.test(), skip.reason()),
        does_not_apply(skip) ? "Choose tests that can run on it." : "Test the node again.", {skip.test()});
  }
}

void exclude(const NodeResult& of, const std::string& reason) {
  of.result->set_excluded(reason);
  *of.node->add_findings() = make_finding(pb::INVALID_MEASUREMENT, pb::UNTESTED,
                                          fmt::format("{} does not count: {}.", of.result->test(), reason),
                                          "Test the node again.", {of.result->test()});
}

void check_node_answer(const pb::Run& run, pb::Node& node, pb::Result& result) {
  if (is_wrong(result)) {
    result.set_excluded(std::string(wrong_answer));
    *node.add_findings() = make_finding(
        pb::WRONG_RESULT, pb::FAIL,
        fmt::format("{} gave a wrong answer{}.", result.test(),
                    result.mismatch().empty() ? "" : ": " + result.mismatch()),
        result.group().empty()
            ? "Drain the node: its results cannot be trusted."
            : "Drain the node. Any member of its group may be at fault, so test them in smaller groups.",
        {result.test()});
    return;
  }
  const bool unchecked = !result.verified() && run.imported_from().empty();
  // A test may have no figure at all.
  if (!unchecked && (!result.has_value() || (std::isfinite(result.value()) && result.value() > 0))) return;
  exclude({&node, &result}, unchecked ? "its answer was not checked" : "no work was timed");
}

std::vector<double> speeds_of(const std::vector<NodeResult>& like) {
  std::vector<double> speeds;
  speeds.reserve(like.size());
  for (const NodeResult& each : like) speeds.push_back(speed_of(*each.result));
  return speeds;
}

void compare_like_nodes(std::vector<NodeResult> like, const Standards& standards) {
  const Limits limits = standards.limits(*like.front().node, like.front().result->test());
  std::erase_if(like, [&, usual = median(speeds_of(like))](const NodeResult& each) {
    const double times = speed_of(*each.result) / usual;
    if (times > limits.implausible_factor)
      exclude(each, fmt::format("it is {} times as fast as on like nodes", figure(times)));
    return times > limits.implausible_factor;
  });
  if (like.size() < least_like_nodes) return;
  const Norm norm = healthy_norm(speeds_of(like), limits.warn);
  for (const auto& [node, result] : like) {
    result->set_peer_median(is_time(result->unit()) ? 1 / norm.centre : norm.centre);
    const double loss = 1 - speed_of(*result) / norm.centre;
    const bool lags = loss >= std::max(limits.warn, least_gap(norm, limits, limits.assumed_spread));
    // Where most are slow they are the norm, though they may just be of another kind.
    const double behind_leaders = 1 - speed_of(*result) / norm.leaders;
    if (!lags && behind_leaders < limits.widest_gap) continue;
    pb::Finding& finding = *node->add_findings() = make_finding(
        pb::SLOW, lags ? by_size(loss, limits.warn, limits.fail) : pb::WARN,
        fmt::format("{} is {}: {} behind {}. It was measured only once.", result->test(),
                    figure(result->value(), result->unit()), percent(lags ? loss : behind_leaders),
                    lags ? counted(like.size() - 1, "like node") : "the fastest like nodes"),
        "Run the test again while the node is idle. If it stays behind, compare the node's set-up with "
        "theirs.",
        {result->test()});
    finding.set_loss(lags ? loss : behind_leaders);
  }
}

}  // namespace

void check_node_results(pb::Report& report, const Standards& standards) {
  std::map<std::array<std::string, 4>, std::vector<NodeResult>> by_kind;
  for (pb::Node& node : *report.mutable_nodes()) {
    if (std::ranges::count(node.findings(), pb::NODE_MISSING, &pb::Finding::code) > 0) continue;
    check_outcomes_arrived(report.run(), node);
    for (pb::Result& result : *node.mutable_results()) {
      check_node_answer(report.run(), node, result);
      if (result.excluded().empty() && result.has_value())
        by_kind[{result.test(), result.unit(), node.product(), gpu_model_of(node)}].push_back(
            {&node, &result});
    }
  }
  for (const auto& [kind, like] : by_kind) compare_like_nodes(like, standards);
}

}  // namespace fleetpeak::coordinator
