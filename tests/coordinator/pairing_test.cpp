#include "coordinator/job/pairing.h"

#include <gmock/gmock.h>

namespace fleetpeak::coordinator {
namespace {

TEST(Survey, PairsAreDisjointAndEachNodeMeetsSeveralOrAllOthers) {
  for (std::size_t count = 3; count <= 65; ++count) {
    for (const bool all_pairs : {false, true}) {
      std::map<std::size_t, std::multiset<std::size_t>> partners;
      for (unsigned round = 1; round <= (all_pairs ? count + count % 2 - 1 : 3); ++round) {
        std::set<std::size_t> busy;
        for (const auto& [a, b] : survey_pairs(count, round, all_pairs)) {
          ASSERT_TRUE(b < count && busy.insert(a).second && busy.insert(b).second) << count << " " << round;
          partners[a].insert(b);
          partners[b].insert(a);
        }
        EXPECT_EQ(busy.size(), count - count % 2);
      }
      for (const auto& [node, met] : partners) {
        EXPECT_EQ(std::set(met.begin(), met.end()).size(), met.size()) << count;
        EXPECT_GE(met.size(), all_pairs ? count - 1 : 2) << count;
      }
    }
  }
}

TEST(Blame, AnInnocentEndThatMetTwoCulpritsIsNotOne) {
  std::set<Pair> faulty{{0, 1}, {0, 2}, {1, 3}, {1, 4}, {2, 5}, {2, 6}, {7, 8}};
  EXPECT_THAT(take_culprits(faulty), ::testing::ElementsAre(::testing::Key(1), ::testing::Key(2)));
  EXPECT_THAT(faulty, ::testing::ElementsAre(Pair(7, 8)));
}

}  // namespace
}  // namespace fleetpeak::coordinator
