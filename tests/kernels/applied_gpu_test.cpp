// Runs the library tests, the integer tests and the roofline curves on the first GPU.
#include <gmock/gmock.h>

#include "tests/kernels/expected_kernels.h"

#ifdef FLEETPEAK_HAS_KERNELS
#include "kernels/gemm/cublaslt.h"
#endif

namespace fleetpeak::kernels {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

class AppliedOnGpu : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    DeviceInfo info;
    try {
      info = list_devices().at(0);
    } catch (const CudaError& error) {
      GTEST_SKIP() << "no GPU: " << error.what();
    }
    if (!must_run(GetParam(), info)) GTEST_SKIP() << "this chip has no such pipe";
#ifdef FLEETPEAK_HAS_KERNELS
    if (find_test(GetParam())->needs_cublaslt && !gemm::library_version())
      GTEST_SKIP() << "there is no cuBLASLt";
#endif
    device_.emplace(0);
    int calls = 0;
    const std::optional<Measurement> result =
        device_->run({.test = GetParam(), .seed = 1, .digest_passes = 3, .under_load = [&] { ++calls; }});
    ASSERT_EQ(missing_kernel(GetParam(), info, result), "");
    healthy_ = *result;
    EXPECT_TRUE(healthy_.verified) << healthy_.mismatch;
    EXPECT_THAT(healthy_.wrong_sms, IsEmpty());
    EXPECT_GT(healthy_.value, 0);
    EXPECT_GE(calls, 1);
  }

  Measurement flipped_on(int sm) {
    Measurement result = device_->run({.test = GetParam(), .seed = 2U + sm, .flip_bit_on_sm = sm}).value();
    EXPECT_FALSE(result.verified);
    return result;
  }

  std::optional<Device> device_;
  Measurement healthy_;
};
using GemmOnGpu = AppliedOnGpu;
using IntegerOnGpu = AppliedOnGpu;
using CurveOnGpu = AppliedOnGpu;

TEST_P(GemmOnGpu, BothChecksFindOneFlippedBit) {
  EXPECT_THAT(healthy_.sms, IsEmpty());
  EXPECT_FALSE(healthy_.digest);
  EXPECT_THAT(flipped_on(0).mismatch, StartsWith("1 word differs from the host's reference"));
  EXPECT_THAT(flipped_on(1).mismatch, StartsWith("1 word differs from an earlier result"));
}

TEST_P(IntegerOnGpu, SaysWhatItFoundAndNamesTheSmWithAFlippedBit) {
  EXPECT_THAT(healthy_.remark, testing::ContainsRegex("native|times"));
  EXPECT_THAT(healthy_.details, testing::Not(IsEmpty()));
  EXPECT_TRUE(healthy_.digest);
  EXPECT_NEAR(healthy_.event_ratio.value(), 1, 0.1);
  const int sm = healthy_.sms.back().sm;
  EXPECT_THAT(flipped_on(sm).wrong_sms, ElementsAre(sm));
}

TEST_P(CurveOnGpu, RisesFromMemoryToComputeAndNamesTheSmWithAFlippedBit) {
  const std::vector<CurvePoint>& points = healthy_.points;
  ASSERT_EQ(points.size(), 10);
  EXPECT_EQ(healthy_.value, std::ranges::max(points, {}, &CurvePoint::value).value);
  EXPECT_GT(points[1].value, 1.5 * points[0].value);
  EXPECT_LT(points[9].value, 1.5 * points[8].value);
  const Measurement flipped = flipped_on(1);
  EXPECT_THAT(flipped.wrong_sms, ElementsAre(1));
  EXPECT_THAT(flipped.mismatch, HasSubstr("did not give the host's answer"));
}

std::string test_name(const testing::TestParamInfo<std::string>& test) { return test.param; }

INSTANTIATE_TEST_SUITE_P(, GemmOnGpu,
                         testing::Values("gemm_fp64", "gemm_fp32", "gemm_tf32", "gemm_fp16", "gemm_bf16",
                                         "gemm_fp8", "gemm_int8", "gemm_fp4"),
                         test_name);
INSTANTIATE_TEST_SUITE_P(, IntegerOnGpu, testing::Values("int64", "int8_scalar"), test_name);
INSTANTIATE_TEST_SUITE_P(, CurveOnGpu, testing::Values("sweep_fp32", "sweep_tensor_fp16"), test_name);

}  // namespace
}  // namespace fleetpeak::kernels
