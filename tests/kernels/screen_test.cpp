// The screen's plan, operands and vote, none of which needs a GPU.
#include <gmock/gmock.h>

#include <bit>
#include <cmath>

#include "kernels/harness/operand_masks.h"
#include "kernels/harness/workload.h"
#include "kernels/screen/screen_plan.h"
#include "kernels/screen/screen_tally.h"
#include "kernels/screen/unit_names.h"
#include "kernels/soak/soak_plan.h"

namespace fleetpeak::kernels {
namespace {

TEST(ScreenPlan, FillsItsTimeWithPhasesOfASecondOrMore) {
  Random random(1);
  for (int trial = 0; trial < 500; ++trial) {
    const double seconds = static_cast<double>(random.between(10, trial % 2 == 0 ? 300 : 6'000'000)) / 10;
    const auto [cycles, light, full] = plan_screen(seconds);
    EXPECT_NEAR(cycles * (light + full), seconds, 1e-6);
    EXPECT_GE(full, std::max(1.0, light)) << seconds;
    EXPECT_TRUE(seconds < 2 ? light == 0 : light >= 1) << seconds;
  }
}

TEST(ScreenPlan, NoTwoLaunchesHaveOneSeed) {
  std::set<std::uint64_t> seeds;
  for (const std::string& unit : all_screen_units()) {
    for (std::uint64_t launch = 0; launch < 100; ++launch)
      seeds.insert({launch_seed(1, unit, launch), launch_seed(2, unit, launch)});
  }
  EXPECT_EQ(seeds.size(), all_screen_units().size() * 200);
}

TEST(ScreenPlan, ASoakGivesItsTurnsAndLoadsItsMemoryWhileTheCardIsHotAndBeforeItsClosingWindows) {
  for (const double seconds : {1, 9, 15, 29, 30, 47, 600, 86'400}) {
    const std::vector<PlannedWindow> plan = plan_windows(seconds, 9, 8);
    int turns = 0;
    for (std::size_t i = 0; i < plan.size(); ++i) {
      turns += plan[i].screen_turns;
      if (plan[i].screen_turns == 0 && !plan[i].with_memory) continue;
      EXPECT_LT(i + 1, plan.size() - closing_windows(plan.size())) << seconds;
      EXPECT_TRUE(plan[i].screen_turns == 0 || i + 1 >= plan.size() / 5) << seconds;
      EXPECT_FALSE(plan[i].with_memory && plan[i].load != 0);
    }
    EXPECT_EQ(turns, seconds >= 30 ? 8 : 0) << seconds;
    EXPECT_EQ(std::ranges::any_of(plan, &PlannedWindow::with_memory), seconds >= 10) << seconds;
  }
}

float masked_float(OperandMask mask, Random& random) {
  return std::bit_cast<float>(static_cast<std::uint32_t>((random.next() & mask.keep) | mask.set));
}

TEST(OperandMasks, EdgeCasesHaveEveryClassOfNumberWithBothSigns) {
  Random random(2);
  std::map<std::pair<int, bool>, int> seen;
  int largest = 0;
  for (int trial = 0; trial < 10'000; ++trial) {
    const float number = masked_float(edge_operands(formats::f32, random.next()), random);
    ++seen[{std::fpclassify(number), std::signbit(number)}];
    largest += std::abs(number) == std::numeric_limits<float>::max() ? 1 : 0;
  }
  EXPECT_EQ(seen.size(), 10);
  EXPECT_THAT(seen, testing::Each(testing::Pair(testing::_, testing::Gt(50))));
  EXPECT_GT(largest, 50);
}

TEST(OperandMasks, CloseAndOrdinaryNumbersAreNormalAndNearOne) {
  Random random(3);
  for (int trial = 0; trial < 10'000; ++trial) {
    EXPECT_THAT(std::abs(masked_float(close_operands(formats::f32, random.next()), random)),
                testing::AllOf(testing::Ge(0x1p-31F), testing::Lt(0x1p33F)));
    EXPECT_THAT(std::abs(masked_float(ordinary_operands(formats::f32), random)),
                testing::AllOf(testing::Ge(0.125F), testing::Lt(2)));
  }
  EXPECT_EQ(ordinary_operands(formats::f16).keep, 0x8fff8fff8fff8fff);
  EXPECT_EQ(ordinary_operands(formats::f16).set, 0x3000300030003000);
  EXPECT_EQ(ordinary_operands(formats::tf32).keep, 0x81ffe00081ffe000);
  EXPECT_EQ(ordinary_operands(formats::s8).keep, ~std::uint64_t{0});
}

/// A card of five SMs with two units.
class Voting : public testing::Test {
 protected:
  /// Most SMs give `answer`.
  static std::vector<SmRecord> records(std::uint64_t answer, const std::set<int>& wrong = {}) {
    std::vector<SmRecord> launch;
    for (const int sm : {0, 2, 4, 6, 8})
      launch.push_back({1000, 2000, 1500, wrong.contains(sm) ? answer + 1 + sm : answer, sm, sm});
    return launch;
  }
  static bool count(ScreenTally& tally, std::size_t unit, std::uint64_t seed,
                    const std::vector<SmRecord>& launch) {
    return tally.count({unit, seed, unit == 1, 2.5, 1e9, launch});
  }
  static ScreenTally blank_tally() { return {{.units = {{"sine"}, {"shift"}}}, 5}; }
  static Screening after(int rounds, int odd_round = -1) {
    ScreenTally tally = blank_tally();
    for (int round = 0; round < rounds; ++round) {
      count(tally, 0, round, records(round));
      count(tally, 1, round, records(round == odd_round ? 999 : round));
      tally.end_round();
    }
    return tally.measurement(1, 0).screening.value();
  }

  ScreenTally tally_ = blank_tally();
};

TEST_F(Voting, APassNeedsARoundAndCountsEverySmsOperations) {
  EXPECT_FALSE(tally_.measurement(0, 0).verified);
  EXPECT_FALSE(count(tally_, 0, 1, records(7)));
  tally_.end_round();
  const Measurement result = tally_.measurement(1, 0);
  EXPECT_TRUE(result.verified);
  EXPECT_EQ(result.value, 5e9 / 1e12);
  EXPECT_EQ(result.launches, 1);
  EXPECT_EQ(result.screening->light_load_clock_mhz, 1500);
  EXPECT_FALSE(result.screening->full_load_clock_mhz);
}

TEST_F(Voting, NamesEachSmAndUnitOnceWithItsFirstSeedAndItsOwnRepeats) {
  ASSERT_TRUE(count(tally_, 1, 0xabc, records(7, {2, 8})));
  for (int repeat = 0; repeat < 3; ++repeat) tally_.count_repeat(records(7, {8}));
  EXPECT_FALSE(count(tally_, 1, 0xdef, records(9, {8})));
  ASSERT_TRUE(count(tally_, 0, 0x123, records(9, {8})));
  tally_.count_repeat(records(9));
  tally_.end_round();

  const Measurement result = tally_.measurement(3, 0);
  EXPECT_FALSE(result.verified);
  EXPECT_THAT(result.wrong_sms, testing::ElementsAre(2, 8));
  const auto is = [](const char* unit, std::uint64_t seed, int sm, bool full, int times, int repeats,
                     int wrong) {
    return testing::FieldsAre(testing::FieldsAre(unit, seed), sm, 2.5, full, times, repeats, wrong);
  };
  EXPECT_THAT(result.screening->miscounts,
              testing::ElementsAre(is("shift", 0xabc, 2, true, 1, 3, 0), is("shift", 0xabc, 8, true, 2, 3, 3),
                                   is("sine", 0x123, 8, false, 1, 1, 0)));
}

TEST_F(Voting, WithoutAMajorityOrWithASilentBlockNoSmIsBlamedAndTheCardDoesNotPass) {
  std::vector<SmRecord> silent = records(7);
  silent[3].sm = no_sm;
  for (const std::vector<SmRecord>& launch : {records(7, {0, 2, 4}), silent}) {
    ScreenTally tally = blank_tally();
    ASSERT_TRUE(count(tally, 0, 1, launch));
    tally.count_repeat(launch);
    tally.end_round();
    const Measurement result = tally.measurement(1, 0);
    EXPECT_FALSE(result.verified);
    EXPECT_THAT(result.wrong_sms, testing::IsEmpty());
    EXPECT_THAT(result.mismatch,
                testing::AllOf(testing::HasSubstr("no majority"), testing::HasSubstr("1 of 1")));
  }
}

TEST_F(Voting, ALaunchThatMissedAnSmIsNotWhole) {
  std::vector<SmRecord> launch = records(7);
  launch[1].sm = 0;
  count(tally_, 0, 1, launch);
  EXPECT_EQ(tally_.measurement(1, 0).launches, 0);
}

TEST_F(Voting, CardsThatGotUnequallyFarShareADigestInWhichOnlyTheOddUnitDiffers) {
  const Screening near = after(40);
  const Screening far = after(70, 20);
  EXPECT_THAT(near.digest_rounds, testing::ElementsAre(1, 16, 32));
  EXPECT_THAT(far.digest_rounds, testing::ElementsAre(1, 32, 64));
  EXPECT_EQ(near.units[0].digests[2], far.units[0].digests[1]);
  EXPECT_EQ(near.units[1].digests[0], far.units[1].digests[0]);
  EXPECT_NE(near.units[1].digests[2], far.units[1].digests[1]);
}

TEST_F(Voting, AUnitThatJoinsLateHasOnlyItsFirstDigest) {
  for (int round = 0; round < 20; ++round) {
    count(tally_, 0, round, records(round));
    if (round >= 7) count(tally_, 1, round - 7, records(round - 7));
    tally_.end_round();
  }
  const Screening late = tally_.measurement(1, 0).screening.value();
  EXPECT_EQ(late.units[0].digests, after(20).units[0].digests);
  EXPECT_THAT(late.units[1].digests, testing::ElementsAre(after(20).units[1].digests[0]));
}

TEST_F(Voting, KeepsABoundedListForEachUnitButEveryWrongSm) {
  std::vector<SmRecord> launch(200);
  for (int sm = 0; sm < 200; ++sm) launch[sm] = {1, 2, 3, sm < 90 ? mix(sm + 1) : 7, sm, sm};
  count(tally_, 0, 1, launch);
  count(tally_, 1, 1, launch);
  EXPECT_EQ(tally_.measurement(1, 0).screening->miscounts.size(), 2 * most_miscounts_in_unit);
  EXPECT_EQ(tally_.measurement(1, 0).wrong_sms.size(), 90);
}

}  // namespace
}  // namespace fleetpeak::kernels
