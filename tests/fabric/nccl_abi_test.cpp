// Holds the declarations by which NCCL is called to its own header, where that is installed.
#include "kernels/links/nccl_abi.h"

#include <gtest/gtest.h>

#include "tests/support/abi.h"

#if __has_include(<nccl.h>) && __has_include(<cuda_runtime.h>)
#define FLEETPEAK_HAS_NCCL_HEADER
#include <nccl.h>

FLEETPEAK_TRANSLATE(ncclResult_t, fleetpeak::kernels::nccl::Status);
FLEETPEAK_TRANSLATE(ncclDataType_t, fleetpeak::kernels::nccl::DataType);
FLEETPEAK_TRANSLATE(ncclRedOp_t, fleetpeak::kernels::nccl::Reduction);
FLEETPEAK_TRANSLATE(ncclUniqueId, fleetpeak::kernels::nccl::Address);
FLEETPEAK_TRANSLATE(ncclComm_t, fleetpeak::kernels::nccl::Group*);
#endif

namespace fleetpeak::kernels::nccl {
namespace {

TEST(NcclAbi, MatchesTheHeader) {
#ifdef FLEETPEAK_HAS_NCCL_HEADER
  FLEETPEAK_NCCL_FUNCTIONS(FLEETPEAK_EXPECT_SYMBOL)
  EXPECT_EQ(sizeof(Address), sizeof(ncclUniqueId));
  EXPECT_EQ(
      (std::array<int, 8>{success, invalid_argument, invalid_usage, in_progress, float32, float64, sum, max}),
      (std::array<int, 8>{ncclSuccess, ncclInvalidArgument, ncclInvalidUsage, ncclInProgress, ncclFloat32,
                          ncclFloat64, ncclSum, ncclMax}));
#else
  GTEST_SKIP() << "nccl.h is not installed";
#endif
}

}  // namespace
}  // namespace fleetpeak::kernels::nccl
