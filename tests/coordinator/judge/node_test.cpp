#include "tests/coordinator/judge/builders.h"

namespace fleetpeak::testing {
namespace {

TEST(NodeRules, ANodeThatDidNotReportInFullIsUntested) {
  const pb::Node sound = node_of({h100()});
  expect_findings({
      {report_of({sound}), ""},
      {report_of({sound, with(pb::Node(), "ranks_expected: 1")}), "node_missing:untested at n1",
       "never reported"},
      {report_of({sound, pb::Node()}, "expected_gpus: 1"), "node_missing:untested at n1", "no rank"},
      {report_of({with(sound, "ranks_expected: 2")}), "incomplete:untested at n0", "1 of its 2"},
      {report_of({with(node_of({}), "driver_error: 'error 802'")}), "driver_error:untested at n0", "802"},
      {report_of({node_of({})}), "driver_error:untested at n0", "no card"},
  });
}

TEST(NodeRules, ANodeFailsWithFewerCardsThanExpectedOrThanItOrItsLikesHad) {
  const pb::Node one = node_of({h100()});
  const pb::Node two = node_of({h100(), h100()});
  const pb::Node shrunk = with(one, fmt::format("past_pci_bus_ids: ['{}', '{}']", bus_id(0), bus_id(1)));
  const std::string missing = "missing_gpu:fail at n0";
  expect_findings({
      {report_of({two}, "expected_gpus: 2"), ""},
      {report_of({two}, "expected_gpus: 3"), missing, "3 are expected"},
      {report_of({shrunk}), missing, bus_id(1)},
      {report_of({shrunk, two}, "expected_gpus: 1"), ""},
      {report_of({one, two}), missing, bus_id(1)},
      {report_of({one, one, two}), ""},
      {report_of({one, two}), "", "", "like_nodes_share = 1"},
      {report_of({one, with(two, "product: 'HGX H100'")}), ""},
      {report_of({one}), missing, "", "", report_of({two, two})},
      // The job was allotted one card of the two on the bus.
      {report_of({with(one, "pci_bus_ids: '" + bus_id(1) + "'"), two}), ""},
  });
  EXPECT_EQ(judged(report_of({one, two})).nodes(0).findings().at(0).expected_gpus(), 2);
}

TEST(NodeRules, AFaultOfEveryCardIsTheNodesTooAtItsWorst) {
  const pb::Gpu slow = h100({dram(2900)});
  const pb::Gpu noted = h100({with(fp32(), "telemetry { thermal_share: 1 }")});
  expect_findings(
      {
          {report_of({node_of({slow, h100({dram(2750)})})}), "slow_memory:fail dram_read 11.8%",
           "All 2 cards"},
          {report_of({node_of({slow, slow, h100()})}), ""},
          {report_of({node_of({slow})}), ""},
          {report_of({node_of({noted, noted})}), ""},
      },
      "n0");
}

}  // namespace
}  // namespace fleetpeak::testing
