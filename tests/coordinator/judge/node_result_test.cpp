#include "tests/coordinator/judge/builders.h"

namespace fleetpeak::testing {
namespace {

pb::Node node_giving(double value, const std::string& fields = "") {
  pb::Node node = with(node_of({}), "gpu_model: 'NVIDIA H100 80GB HBM3'");
  *node.add_results() = with(reading("made_up", value), fields);
  return node;
}

pb::Report made_up_run(const std::vector<pb::Node>& nodes, const std::string& scope = "NODE") {
  return report_of(nodes, "tests { name: 'made_up' scope: " + scope + " }");
}

TEST(NodeResultRules, EveryPlannedTestOfANodeOrAGroupMustGiveAnOutcome) {
  const std::string no_partner = "skipped { test: 'made_up' cause: NO_PARTNER }";
  const std::string incomplete = "incomplete:untested made_up at n0";
  expect_findings({
      {made_up_run({node_giving(100)}), ""},
      {made_up_run({node_of({})}), incomplete},
      {made_up_run({node_of({h100()})}, "GROUP"), incomplete},
      {made_up_run({with(node_of({h100()}), "skipped { test: 'made_up' cause: NOT_REACHED }")}), incomplete},
      {made_up_run({with(node_of({h100()}), no_partner)}, "GROUP"), ""},
      {made_up_run({with(node_of({}), no_partner)}, "GROUP"), incomplete},
      {made_up_run({pb::Node()}), "node_missing:untested at n0"},
  });
}

TEST(NodeResultRules, AResultMustBeCheckedAndRightButNeedHaveNoFigure) {
  pb::Node unchecked = node_giving(100);
  unchecked.mutable_results(0)->clear_verified();
  pb::Node no_figure = node_giving(100);
  no_figure.mutable_results(0)->clear_value();
  const pb::Node sound = node_giving(100);
  const std::string invalid = "invalid_measurement:untested made_up at n0";
  expect_findings({
      {made_up_run({node_giving(1, "verified: false mismatch: 'word 12'"), sound, sound}),
       "wrong_result:fail made_up at n0", "word 12"},
      {made_up_run({node_giving(100, "verified: false group: 'rack'")}, "GROUP"),
       "wrong_result:fail made_up at n0"},
      {made_up_run({unchecked}), invalid, "not checked"},
      {made_up_run({node_giving(0), sound, sound}), invalid},
      {made_up_run({node_giving(100, "value: inf")}), invalid},
      {made_up_run({no_figure, sound, sound}), ""},
  });
}

TEST(NodeResultRules, ANodeIsHeldToItsLikes) {
  const auto beside = [](int count, const pb::Node& first, const std::string& fields = "") {
    std::vector nodes(count + 1, node_giving(100, fields));
    nodes[0] = first;
    return made_up_run(nodes);
  };
  expect_findings({
      {beside(7, node_giving(95.1)), ""},
      {beside(7, node_giving(94.9)), "slow:warn made_up 5.1% at n0", "7 like nodes"},
      {beside(7, node_giving(90.1)), "slow:warn made_up 9.9% at n0"},
      {beside(7, node_giving(89.9)), "slow:fail made_up 10.1% at n0"},
      {beside(2, node_giving(93.9)), ""},
      {beside(2, node_giving(93.6)), "slow:warn made_up 6.4% at n0"},
      {beside(7, with(node_giving(80), "product: 'HGX H100'")), ""},
      {beside(7, with(node_giving(80), "gpu_model: 'NVIDIA H200'")), ""},
      {beside(7, node_giving(80, "unit: 'us'"), "unit: 'us'"), ""},
      {beside(7, node_giving(125, "unit: 'us'"), "unit: 'us'"), "slow:fail made_up 20.0% at n0"},
  });
}

TEST(NodeResultRules, NeitherASlowMajorityNorAnImpossibleFigureBecomesTheNorm) {
  const pb::Node slow = node_giving(10), sound = node_giving(100);
  expect_findings({
      {made_up_run({slow, slow, slow, sound, sound}), "slow:warn made_up 90.0% at n0 n1 n2",
       "the fastest like nodes"},
      {made_up_run({node_giving(100000), sound, sound}), "invalid_measurement:untested made_up at n0"},
  });
}

}  // namespace
}  // namespace fleetpeak::testing
