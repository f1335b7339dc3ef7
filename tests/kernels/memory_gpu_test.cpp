// `memory_pattern` on the first GPU, under a driver that calls more memory free than there is.
#include <gmock/gmock.h>

#include "kernels/harness/buffers.h"
#include "kernels/memory/memory_harness.h"
#include "kernels/memory/memory_pattern.h"
#include "kernels/runtime/list_devices.h"
#include "kernels/screen/screen.h"

namespace fleetpeak::kernels {
namespace {

TEST(MemoryPatternOnGpu, KeepsRoomForItselfAndSaysHowLittleItGot) {
  try {
    list_devices();
  } catch (const CudaError& error) {
    GTEST_SKIP() << "no GPU: " << error.what();
  }
  if (attribute(cudaDevAttrIntegrated, 0) != 0) GTEST_SKIP() << "it would take all of the host's memory";
  const Stream stream;
  PipeHarness pipes(0, stream);
  MemoryHarness memory(0, stream);
  std::unique_ptr<Screen> none;
  const Rig rig{.stream = stream, .pipes = pipes, .memory = memory, .screen = none};
  const std::size_t claimed = 2 * free_device_bytes();
  std::size_t left = 0;
  const Measurement result = march_over(rig, {.under_load = [&] { left = free_device_bytes(); }},
                                        {MemoryKind::numa_node, claimed, claimed});
  EXPECT_TRUE(result.verified) << result.mismatch;
  EXPECT_GT(left, std::size_t{900} << 20);
  EXPECT_THAT(result.details.at(0), testing::Pair("coverage", testing::DoubleNear(0.45, 0.05)));
  EXPECT_THAT(result.remark, testing::HasSubstr("% of the memory that the driver calls free"));
}

}  // namespace
}  // namespace fleetpeak::kernels
