#include "coordinator/judge/history.h"

#include "tests/coordinator/judge/builders.h"

namespace fleetpeak::testing {
namespace {

/// The visits are of runs r0, r1 and so on.
coordinator::CardPast past_from(const pb::Gpu& now, const std::vector<pb::Gpu>& earlier) {
  std::vector<coordinator::Visit> visits;
  visits.reserve(earlier.size());
  for (const pb::Gpu& gpu : earlier)
    visits.push_back({with(pb::Run(), fmt::format("id: 'r{}'", visits.size())), node_of({}), gpu});
  return coordinator::past_of({}, now, visits, standards_with());
}

TEST(PastOf, TakesTheBestSoundReadingByTheSameKernel) {
  struct Earlier {
    pb::Result usual, other;
    double best;
  };
  const std::vector<Earlier> cases{
      {dram(3100), dram(3200), 3200},
      {dram(3100), dram(3000), 3100},
      {dram(3100), dram(9000), 3100},
      {dram(3100), with(dram(3200), "verified: false"), 3100},
      {dram(3100), with(dram(3200), "event_ratio: 2"), 3100},
      {dram(3100), with(dram(3200), "kernel: 'other'"), 3100},
      {dram(3100), with(dram(3200), "kernel_version: 2"), 3100},
      {int64(10), int64(99), 99},
      {int64(10), int64(101), 10},
  };
  for (const auto& [usual, other, best] : cases) {
    SCOPED_TRACE(other.ShortDebugString());
    const coordinator::CardPast past = past_from(h100({usual}), {h100({other}), h100({usual})});
    ASSERT_EQ(past.bests.size(), 1U);
    EXPECT_EQ(past.bests[0].baseline.value(), best);
  }
}

TEST(PastOf, ListsOnceEachRunThatHoldsABest) {
  const coordinator::CardPast past =
      past_from(h100({fp32(), dram(), h2d(), int64()}),
                {h100({fp32(1900), dram(3200)}), h100({dram(3000)}), h100({fp32(1975), dram(3100), h2d()})});
  std::vector<std::string> bests;
  bests.reserve(past.bests.size());
  for (const auto& best : past.bests)
    bests.push_back(best.test + " " + past.sightings.at(best.baseline.past()).run());
  ASSERT_THAT(bests, ::testing::ElementsAre("fp32 r2", "dram_read r0", "h2d r2"));
  EXPECT_EQ(past.bests[0].baseline.clock_mhz(), 1975);
  EXPECT_EQ(past.sightings.size(), 2U);
  EXPECT_EQ(past.sightings[0].driver(), "570.86");
}

}  // namespace
}  // namespace fleetpeak::testing
