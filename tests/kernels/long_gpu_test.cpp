// The long tests on the first GPU. Rates are left to the benchmark.
#include <gmock/gmock.h>

#include <chrono>
#include <set>
#include <thread>

#include "kernels/device.h"
#include "kernels/screen/unit_names.h"

namespace fleetpeak::kernels {
namespace {

class LongTestOnGpu : public testing::Test {
 protected:
  void SetUp() override {
    try {
      info_ = list_devices().at(0);
    } catch (const CudaError& error) {
      GTEST_SKIP() << "no GPU: " << error.what();
    }
    device_.emplace(0);
  }
  Measurement measure(const Request& request) { return device_->run(request).value(); }

  DeviceInfo info_;
  std::optional<Device> device_;
};

TEST_F(LongTestOnGpu, L2ReadIsRightAndFindsAFlippedBit) {
  const Measurement healthy = measure({.test = "l2_read", .seed = 1});
  EXPECT_TRUE(healthy.verified) << healthy.mismatch;
  EXPECT_GT(healthy.value, 0);
  EXPECT_THAT(measure({.test = "l2_read", .seed = 1, .flip_bit_on_sm = 5}).mismatch,
              testing::HasSubstr("1 word differs"));
}

TEST_F(LongTestOnGpu, MemoryPatternFindsOnePlantedBitAndGivesTheMemoryBack) {
  ASSERT_TRUE(measure({.test = "dram_copy"}).verified);
  const Measurement healthy = measure({.test = "memory_pattern", .seed = 1});
  EXPECT_TRUE(healthy.verified) << healthy.mismatch;
  ASSERT_EQ(healthy.details.at(0).first, "coverage");
  EXPECT_GT(healthy.details.at(0).second, 0.45);

  const Measurement flipped = measure({.test = "memory_pattern", .seed = 1, .flip_bit_on_sm = 5});
  EXPECT_FALSE(flipped.verified);
  EXPECT_THAT(flipped.mismatch,
              testing::StartsWith("1 word differs in bits 0x0000000000000001, the first at byte 0x"));
  EXPECT_TRUE(measure({.test = "h2d"}).verified);
}

TEST_F(LongTestOnGpu, SoakHasItsWindowsThoughTheHostIsSlow) {
  std::size_t windows = 0;
  const Measurement soak = measure({.test = "sustained",
                                    .seed = 1,
                                    .seconds = 2,
                                    .digest_passes = 40,
                                    .progressed = [&](const Measurement& so_far) {
                                      EXPECT_EQ(so_far.windows.size(), ++windows);
                                      std::this_thread::sleep_for(std::chrono::milliseconds(100));
                                    }});
  EXPECT_TRUE(soak.verified) << soak.mismatch;
  ASSERT_EQ(soak.windows.size(), 2);
  EXPECT_EQ(windows, 2);
  EXPECT_EQ(soak.value, soak.windows.back().value);
  EXPECT_EQ(soak.sms.size(), info_.sms);
  EXPECT_NEAR(soak.event_ratio.value(), 1, 0.1);
  EXPECT_TRUE(soak.digest);
}

TEST_F(LongTestOnGpu, SoakNamesTheSmWithOneFlippedBit) {
  const int sm = measure({.test = "fp32"}).sms.back().sm;
  const Measurement soak = measure({.test = "sustained", .seed = 2, .seconds = 2, .flip_bit_on_sm = sm});
  EXPECT_FALSE(soak.verified);
  EXPECT_THAT(soak.wrong_sms, testing::ElementsAre(sm));
  EXPECT_THAT(soak.mismatch, testing::HasSubstr(", 1 of "));
}

TEST_F(LongTestOnGpu, SoakOnTheLibraryTellsOfOneFlippedBitBeforeItsWindowEnds) {
  if (!device_->run({.test = "gemm_fp16"})) GTEST_SKIP() << "there is no cuBLASLt";
  const Measurement healthy =
      measure({.test = "sustained", .seed = 1, .seconds = 2, .soak_on_library = true});
  EXPECT_TRUE(healthy.verified) << healthy.mismatch;
  EXPECT_THAT(healthy.kernel.name, testing::StartsWith("cublasLt"));
  EXPECT_TRUE(healthy.sms.empty());

  std::vector<std::pair<std::size_t, bool>> told;
  const Measurement flipped = measure(
      {.test = "sustained",
       .seed = 1,
       .seconds = 2,
       .flip_bit_on_sm = 4,
       .progressed =
           [&](const Measurement& so_far) { told.emplace_back(so_far.windows.size(), so_far.verified); },
       .soak_on_library = true});
  using testing::Pair;
  EXPECT_THAT(told, testing::ElementsAre(Pair(1, true), Pair(1, false), Pair(2, false)));
  EXPECT_THAT(flipped.mismatch, testing::HasSubstr("1 word differs"));
  EXPECT_THAT(flipped.mismatch, testing::Not(testing::HasSubstr("later batches")));
}

TEST_F(LongTestOnGpu, ScreenRunsEveryUnitAndItsDigestsDependOnTheSeedAlone) {
  const auto first_digests = [&](std::uint64_t seed, double seconds) {
    const Measurement result = measure({.test = "screen", .seed = seed, .seconds = seconds});
    EXPECT_TRUE(result.verified) << result.mismatch;
    EXPECT_EQ(result.screening->units.size(), screen_units(info_.cc).size());
    std::set<std::uint64_t> digests;
    for (const ScreenedUnit& unit : result.screening->units) {
      EXPECT_GT(unit.operations, 0) << unit.name;
      digests.insert(unit.digests.at(0));
    }
    return digests;
  };
  // The longer one begins at light load.
  std::set<std::uint64_t> digests = first_digests(1, 0);
  EXPECT_EQ(first_digests(1, 2), digests);
  digests.merge(first_digests(2, 0));
  EXPECT_EQ(digests.size(), 2 * screen_units(info_.cc).size());
}

TEST_F(LongTestOnGpu, ScreenTellsAtOnceOfAFlippedBitWhichItsReplayDoesNotHave) {
  const int sm = measure({.test = "fp32"}).sms.back().sm;
  int told = 0;
  const Measurement flipped = measure(
      {.test = "screen", .seed = 3, .flip_bit_on_sm = sm, .progressed = [&](const Measurement& so_far) {
         told += so_far.verified ? 0 : 1;
       }});
  EXPECT_EQ(told, 1);
  ASSERT_EQ(flipped.screening->miscounts.size(), 1);
  const Miscount& miscount = flipped.screening->miscounts[0];
  EXPECT_EQ(miscount.sm, sm);
  EXPECT_GT(miscount.repeats, 0);
  EXPECT_EQ(miscount.wrong_repeats, 0);

  const Measurement replay = measure({.test = "screen", .replay = miscount.launch});
  EXPECT_TRUE(replay.verified) << replay.mismatch;
  EXPECT_EQ(replay.screening->units.size(), 1);
}

}  // namespace
}  // namespace fleetpeak::kernels
