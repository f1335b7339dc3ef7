#include <gmock/gmock.h>

#include <cstring>

#include "common/statistics.h"
#include "kernels/harness/pipe_tally.h"
#include "kernels/harness/workload.h"
#include "kernels/memory/pass_tally.h"

namespace fleetpeak::kernels {
namespace {

constexpr std::uint64_t right_answer = 42;
constexpr double sm_ops = 256e6;

/// Three SMs with gaps in their numbers, each doing 256 operations a clock at 2000 MHz.
std::vector<SmRecord> healthy_launch() {
  std::vector<SmRecord> launch;
  for (const int sm : {0, 4, 9}) launch.push_back({1000, 501'000, 1'000'000, right_answer, sm, sm});
  return launch;
}

Measurement tally_of(const std::vector<std::vector<SmRecord>>& launches) {
  PipeTally tally(sm_ops);
  for (const auto& launch : launches) tally.check(launch, right_answer, "the reference is");
  tally.time({launches.begin(), launches.end()});
  return tally.measurement();
}

TEST(Statistics, AreRobustAndFollowTheScale) {
  EXPECT_EQ(median({4, 1, 3, 2}), 2.5);
  Random random(1);
  for (int round = 0; round < 100; ++round) {
    std::vector<double> values(random.between(5, 40));
    for (double& value : values) value = static_cast<double>(random.between(990, 1010));
    values[0] = 1e9;
    EXPECT_NEAR(median(values), 1000, 10);
    const double spread = robust_spread(values);
    EXPECT_LT(spread, 0.03);
    for (double& value : values) value *= 8;
    EXPECT_DOUBLE_EQ(robust_spread(values), spread);
  }
}

TEST(PipeTally, ValueCountsTheWaitForALateSm) {
  auto launch = healthy_launch();
  EXPECT_DOUBLE_EQ(tally_of({launch}).value, 1.536);
  launch[1].start_ns += 500'000;
  launch[1].end_ns += 500'000;
  const Measurement result = tally_of({launch});
  EXPECT_TRUE(result.verified);
  EXPECT_DOUBLE_EQ(result.value, 0.768);
  EXPECT_EQ(result.clock_mhz, 2000);
  EXPECT_EQ(result.sms.at(2).sm, 9);
  EXPECT_EQ(result.sms.at(2).ops_per_clock, 256);
}

TEST(PipeTally, NamesAWrongSmEvenIfAllAgree) {
  auto launch = healthy_launch();
  launch[1].answer ^= 1;
  const Measurement result = tally_of({healthy_launch(), launch});
  EXPECT_FALSE(result.verified);
  EXPECT_THAT(result.wrong_sms, testing::ElementsAre(4));
  EXPECT_THAT(result.mismatch, testing::HasSubstr("1 of 6 answers"));
  EXPECT_EQ(commonest_answer(launch), right_answer);
  for (SmRecord& record : launch) record.answer = 7;
  EXPECT_THAT(tally_of({launch}).wrong_sms, testing::ElementsAre(0, 4, 9));
}

TEST(PipeTally, PassesNothingThatDidNotRun) {
  EXPECT_FALSE(tally_of({}).verified);
  auto launch = healthy_launch();
  std::memset(&launch[2], poison_byte, sizeof(SmRecord));
  EXPECT_FALSE(tally_of({launch}).verified);
  EXPECT_EQ(tally_of({launch}).launches, 0);
}

TEST(PipeTally, DoesNotTimeALaunchThatMissedAnSmOrMovedABlock) {
  auto doubled = healthy_launch();
  doubled[2].sm = doubled[2].last_sm = 0;
  auto moved = healthy_launch();
  moved[0].last_sm = 4;
  EXPECT_EQ(tally_of({doubled, moved, healthy_launch()}).launches, 1);
}

TEST(PipeTally, OwnTimeIncludesASlowSmButNotAnotherProcess) {
  auto slow = healthy_launch();
  slow[0].cycles *= 3;
  slow[0].end_ns += 1'000'000;
  const auto healthy = healthy_launch();
  EXPECT_DOUBLE_EQ(PipeTally(sm_ops).time({slow, slow, slow}).value(), 4.5e-3);
  EXPECT_DOUBLE_EQ(PipeTally(sm_ops).time({healthy, slow, healthy}).value(), 1.5e-3);
}

TEST(PassTally, WantsTheSumOfEveryWordAndNoDifference) {
  constexpr std::uint64_t salt = 77;
  PassRecord record{};
  const auto checked = [&] {
    PassTally tally;
    tally.check(record, 8000, salt);
    return tally.measurement();
  };
  EXPECT_FALSE(PassTally().measurement().verified);
  EXPECT_FALSE(checked().verified);
  EXPECT_EQ(pass_seconds(record), 0);
  for (std::uint64_t word = 0; word < 1000; ++word) record.sum += pattern_word(word, salt);
  EXPECT_TRUE(checked().verified);
  record.wrong_words = 3;
  record.not_first_wrong_word = ~1000ULL;
  EXPECT_EQ(checked().mismatch, "3 words differ, the first at byte 0x1f40");
}

}  // namespace
}  // namespace fleetpeak::kernels
