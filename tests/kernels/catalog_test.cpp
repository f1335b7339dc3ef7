#include "kernels/catalog/catalog.h"

#include <gmock/gmock.h>

#include <fleetpeak/peaks.hpp>

namespace fleetpeak::kernels {
namespace {

std::vector<std::string> kernel_names(std::string_view test, int cc) {
  std::vector<std::string> names;
  for (const KernelInfo& kernel : find_kernels(test, cc))
    names.push_back(kernel.name + (kernel.lower_bound ? " >=" : ""));
  return names;
}

TEST(Catalog, HasAKernelForJustThePipesThatTheTableGivesAnArchitecture) {
  const peaks::Table table = peaks::Table::builtin();
  for (const int cc : table.architectures()) {
    const peaks::Variant own = table.variants(cc).at(0);
    for (const auto& [pipe, rate] : own.rates) {
      // Xavier's INT8 has no mma.sync.
      const bool expected = cc >= 60 && rate.value > 0 && !(cc == 72 && pipe == "tensor_int8");
      const std::optional<KernelInfo> kernel = find_kernel(pipe, cc);
      EXPECT_EQ(kernel.has_value(), expected) << pipe << " on " << cc;
      if (!kernel) continue;
      EXPECT_EQ(kernel->proven, cc == 90) << pipe << " on " << cc;
      EXPECT_FALSE(kernel->lower_bound) << pipe << " on " << cc;
    }
    EXPECT_EQ(find_kernel("dram_copy", cc).has_value(), cc >= 60) << cc;
  }
  EXPECT_FALSE(find_kernel("no_such_test", 90));
}

TEST(Catalog, HasASparseKernelForJustThePipesThatTheTableGivesASparseRate) {
  const peaks::Table table = peaks::Table::builtin();
  for (const int cc : table.architectures()) {
    const peaks::Rating rating = table.rate({"Unlisted", cc, 100, 1500});
    for (const std::string& pipe : peaks::compute_pipes()) {
      const auto peak = rating.peaks.find(pipe);
      const std::optional<KernelInfo> kernel = find_kernel(pipe + "_sparse", cc);
      EXPECT_EQ(kernel.has_value(), peak != rating.peaks.end() && peak->second.sparse_factor)
          << pipe << " on " << cc;
      if (!kernel) continue;
      EXPECT_THAT(kernel->name, testing::HasSubstr(".sp."));
      EXPECT_EQ(kernel->proven, cc == 90) << pipe << " on " << cc;
      EXPECT_FALSE(kernel->lower_bound) << pipe << " on " << cc;
    }
  }
}

TEST(Catalog, FallsBackOnALowerBoundWhereSmsFormNoPairs) {
  using testing::ElementsAre;
  EXPECT_THAT(kernel_names("tensor_fp4", 103),
              ElementsAre("tcgen05.m256n224k96.mxf4", "tcgen05.m128n192k64.mxf4 >="));
  EXPECT_THAT(kernel_names("tensor_bf16_sparse", 100),
              ElementsAre("tcgen05.sp.m256n224k32.bf16", "mma.sp.m16n8k32.bf16 >="));
}

TEST(Catalog, FallsBackOnPortableCodeAsALowerBound) {
  using testing::ElementsAre;
  EXPECT_THAT(kernel_names("tensor_bf16", 90), ElementsAre("wgmma.m64n256k16.bf16", "mma.m16n8k16.bf16 >="));
  EXPECT_THAT(kernel_names("tensor_bf16", 100),
              ElementsAre("tcgen05.m128n256k16.bf16", "mma.m16n8k16.bf16 >="));
  EXPECT_THAT(kernel_names("tensor_bf16", 120), ElementsAre("mma.m16n8k16.bf16"));
  EXPECT_THAT(kernel_names("tensor_int8", 103), ElementsAre("mma.m16n8k32.s8"));
  EXPECT_FALSE(find_kernels("tensor_bf16", 90).back().proven);
}

TEST(Catalog, TakesNoTensorRateOfAnUnknownChipForItsPeak) {
  for (const int cc : {107, 122, 130, 140, future_cc}) {
    for (const std::string& pipe : peaks::compute_pipes()) {
      for (const KernelInfo& kernel : find_kernels(pipe, cc)) {
        EXPECT_EQ(kernel.lower_bound, pipe.starts_with("tensor_")) << pipe << " on " << cc;
        EXPECT_FALSE(kernel.proven);
      }
      for (const KernelInfo& kernel : find_kernels(pipe + "_sparse", cc))
        EXPECT_TRUE(kernel.lower_bound) << pipe << " on " << cc;
    }
    EXPECT_TRUE(find_kernel("tensor_fp8", cc)) << cc;
    EXPECT_TRUE(find_kernel("tensor_bf16_sparse", cc)) << cc;
  }
}

TEST(Catalog, SaysWhichKernelsCouldStick) {
  EXPECT_TRUE(find_kernel("tensor_fp4", 100).value().may_stick);
  EXPECT_TRUE(find_kernel("tensor_fp16", 90).value().may_stick);
  EXPECT_TRUE(find_kernel("tensor_fp4_sparse", 103).value().may_stick);
  EXPECT_FALSE(find_kernel("tensor_int8", 103).value().may_stick);
  EXPECT_FALSE(find_kernel("tensor_fp16", 140).value().may_stick);
}

}  // namespace
}  // namespace fleetpeak::kernels
