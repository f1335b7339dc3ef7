#include "kernels/harness/pacing.h"

#include <gtest/gtest.h>

namespace fleetpeak::kernels {
namespace {

TEST(Calibration, FillsALaunchOnFastAndSlowCards) {
  for (const double per_pass : {1e-6, 5e-6, 25e-6}) {
    EXPECT_NEAR(calibrate_passes([&](int passes) { return passes * per_pass; }) * per_pass, launch_seconds,
                1.01 * per_pass);
  }
}

TEST(Calibration, StaysBoundedUnderADebuggerOrWithADeadTimer) {
  int most = 0;
  EXPECT_EQ(calibrate_passes([&](int passes) { return 0.1 * (most = std::max(most, passes)); }), 1);
  EXPECT_EQ(most, 1);
  EXPECT_LE(calibrate_passes([](int) { return 0.0; }), 1 << 14);
}

TEST(Calibration, OutlivesALaunchThatWasSwitchedOut) {
  int launches = 0;
  EXPECT_NEAR(calibrate_passes([&](int passes) { return passes * 5e-6 + (++launches == 2 ? 2e-3 : 0); }), 100,
              1);
}

TEST(DramBytes, ShrinkWithFreeMemoryButStayWellPastTheCache) {
  constexpr std::size_t mib = 1 << 20;
  EXPECT_EQ(dram_bytes(3352e9, 50 * mib, 80000 * mib), 3196 * mib);
  EXPECT_EQ(dram_bytes(3352e9, 50 * mib, 400 * mib), 300 * mib);
  EXPECT_EQ(dram_bytes(3352e9, 50 * mib, 200 * mib), std::nullopt);
  EXPECT_EQ(dram_bytes(0, 72 * mib, 80000 * mib), 16 * 72 * mib);
}

TEST(Pacer, RunsALeastNumberOfLaunchesAndThenUntilTheTimeIsUsed) {
  EXPECT_EQ(Pacer(0, 1e-3).next_batch(), 7);
  Pacer pacer(1, 1e-3);
  int launches = 0;
  while (const int batch = pacer.next_batch()) {
    ASSERT_LE(batch, most_launches_in_batch);
    launches += batch;
    pacer.add_batch(batch, batch * 5e-3, 1.0);
  }
  EXPECT_NEAR(launches, 200, 7);
}

TEST(Pacer, TellsAHiccupFromAnotherProcess) {
  const auto ratio_after = [](const std::vector<double>& ratios) {
    Pacer pacer(0, 1e-3);
    for (const double ratio : ratios) {
      EXPECT_GT(pacer.next_batch(), 0);
      pacer.add_batch(7, 7e-3, ratio);
    }
    EXPECT_EQ(pacer.next_batch(), 0);
    return pacer.event_ratio();
  };
  EXPECT_EQ(ratio_after({1.01}), 1.01);
  EXPECT_EQ(ratio_after({1.9, 1.0, 1.01}), 1.01);
  EXPECT_EQ(ratio_after({1.9, 1.0, 1.8}), 1.8);
}

}  // namespace
}  // namespace fleetpeak::kernels
