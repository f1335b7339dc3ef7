#include "tests/coordinator/judge/builders.h"

namespace fleetpeak::testing {
namespace {

constexpr double h100_tensor_mhz = 1830;

pb::Result sparse_bf16(double share_of_clock = 0.9, double share_of_rate = 0.97) {
  return on_sms("tensor_bf16_sparse", h100_tensor_mhz * share_of_clock, 8192 * share_of_rate);
}

// As vendors quote them. These were not compared with the data sheets themselves.
TEST(Sparse, PeaksAreThoseThatVendorsQuote) {
  struct VendorFigure {
    const char *model, *test;
    double figure;
  };
  for (const auto& [model, test, figure] :
       std::vector<VendorFigure>{{"NVIDIA A100-SXM4-80GB", "tensor_tf32_sparse", 312},
                                 {"NVIDIA A100-SXM4-80GB", "tensor_bf16_sparse", 624},
                                 {"NVIDIA A100-SXM4-80GB", "tensor_int8_sparse", 1248},
                                 {"NVIDIA L4", "tensor_fp8_sparse", 485},
                                 {"NVIDIA L40S", "tensor_fp8_sparse", 1466},
                                 {"NVIDIA GeForce RTX 4090", "tensor_int8_sparse", 1321},
                                 {"NVIDIA H100 80GB HBM3", "tensor_tf32_sparse", 989},
                                 {"NVIDIA H100 80GB HBM3", "tensor_bf16_sparse", 1979},
                                 {"NVIDIA H100 PCIe", "tensor_fp8_sparse", 3026},
                                 {"NVIDIA H200", "tensor_fp8_sparse", 3958},
                                 {"NVIDIA B200", "tensor_fp4_sparse", 18000},
                                 {"NVIDIA GB200", "tensor_fp4_sparse", 20000},
                                 {"NVIDIA GB300", "tensor_fp4_sparse", 20000}}) {
    const peaks::Peak* peak = standards_with().of(card_of(model, {})).test(test).peak;
    ASSERT_NE(peak, nullptr) << model;
    EXPECT_NEAR(peak->value.value() / figure, 1, 0.02) << model << " " << test;
  }
}

TEST(Sparse, AChipWithoutItLacksItsTests) {
  const auto lacks = [](const char* model, const char* test) {
    return standards_with().of(card_of(model, {})).lacks(test);
  };
  EXPECT_TRUE(lacks("Tesla T4", "tensor_fp16_sparse"));
  EXPECT_FALSE(lacks("Tesla T4", "tensor_fp16"));
  EXPECT_TRUE(lacks("NVIDIA H200", "tensor_fp4_sparse"));
  EXPECT_FALSE(lacks("NVIDIA H200", "tensor_fp8_sparse"));
}

TEST(Sparse, ItsClockMayBeAFifthLowerAndItsWorkPerClockMayNot) {
  const auto beside_fast_peers = [](const pb::Result& result) {
    return among(h100({result}), 9, h100({sparse_bf16(1)}));
  };
  expect_on_first_card({
      {alone(sparse_bf16(0.8, 0.95)), ""},
      {beside_fast_peers(sparse_bf16(0.8)), ""},
      {alone(with(sparse_bf16(0.8), "baseline { value: 1950 clock_mhz: 1860 }")), ""},
      {beside_fast_peers(sparse_bf16(0.7)), "low_clock:fail tensor_bf16_sparse 30.0%"},
      {alone(sparse_bf16(0.5)), "low_clock:fail tensor_bf16_sparse 29.0%"},
      {alone(sparse_bf16(0.8)), "low_clock:warn tensor_bf16_sparse 9.1%", "", "sparse_clock = 1"},
      {alone(sparse_bf16(0.9, 0.5)), "low_rate:fail tensor_bf16_sparse 47.4%", "the table's 8192"},
      {beside_fast_peers(sparse_bf16(1, 0.9)), "low_rate:warn tensor_bf16_sparse 7.2%"},
      {alone(sparse_bf16(0.9, 1.1)), "invalid_measurement:untested tensor_bf16_sparse"},
  });
}

TEST(Sparse, ItsPowerCapExcusesNoScalarClock) {
  const auto beside_capped = [](const std::string& test) {
    return alone(unlisted({fp32(1500), with(on_sms(test, 1500, 8192), "telemetry { power_cap_share: 1 }")}));
  };
  expect_on_first_card({{beside_capped("tensor_fp8"), "unrated:warn"},
                        {beside_capped("tensor_bf16_sparse"), "low_clock:fail fp32 23.5%; unrated:warn"}});
}

TEST(Sparse, AnUnprovenKernelThatIsSlowEverywhereIsANoteBesideADenseTest) {
  const auto at = [](double share) {
    return with(on_sms("tensor_bf16_sparse", 1700, 16384 * 0.95 * share, 148), "unproven: true");
  };
  const pb::Result dense = on_sms("tensor_bf16", 1850, 8190, 148);
  expect_on_first_card({
      {alone(b200({dense, at(0.6)})), "low_rate:note tensor_bf16_sparse 40.0%", "judged by its dense tests"},
      // The library's dense product neither clears it nor blames it.
      {alone(b200({at(0.6), gemm("bf16", 1700)})), "low_rate:warn tensor_bf16_sparse 40.0%"},
      {among(b200({dense, at(0.6)}), 7, b200({dense, at(1.02)})), "low_rate:fail tensor_bf16_sparse 41.2%"},
  });
}

}  // namespace
}  // namespace fleetpeak::testing
