// Runs on the first GPU whatever it can of the kernels that are meant for other chips.
#include <gmock/gmock.h>

#include <algorithm>
#include <iostream>

#include "kernels/harness/pipe_harness.h"
#include "kernels/runtime/list_devices.h"
#include "tests/kernels/tcgen05_model.h"

namespace fleetpeak::kernels {

/// Or the tests' names would hold the addresses in a Pipe, which change from run to run.
std::ostream& operator<<(std::ostream& out, const Pipe& pipe) { return out << pipe.kernel; }

namespace {

class OtherChipsOnGpu : public testing::TestWithParam<Pipe> {
 protected:
  void SetUp() override {
    try {
      sms_ = list_devices().at(0).sms;
    } catch (const CudaError& error) {
      GTEST_SKIP() << "no GPU: " << error.what();
    }
    if (!can_run(GetParam().entry)) GTEST_SKIP() << "no code for this GPU";
  }

  int sms_ = 0;
};
using MmaSyncOnGpu = OtherChipsOnGpu;
using Tcgen05ModelOnGpu = OtherChipsOnGpu;
using Tcgen05OnGpuDeathTest = OtherChipsOnGpu;

TEST_P(MmaSyncOnGpu, IsRightForManySeedsAndNamesTheSmWithAFlippedBit) {
  const Stream stream;
  PipeHarness harness(0, stream);
  Measurement healthy;
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    healthy = harness.measure(GetParam(), {.seed = seed, .digest_passes = 2});
    ASSERT_TRUE(healthy.verified) << "seed " << seed << ": " << healthy.mismatch;
  }
  ASSERT_EQ(healthy.sms.size(), sms_);
  const auto [slowest, fastest] = std::ranges::minmax(healthy.sms, {}, &SmRate::ops_per_clock);
  RecordProperty("ops_per_clock",
                 std::to_string(slowest.ops_per_clock) + " to " + std::to_string(fastest.ops_per_clock));

  for (const int sm : {healthy.sms.front().sm, healthy.sms.back().sm}) {
    const Measurement flipped = harness.measure(GetParam(), {.seed = 2U + sm, .flip_bit_on_sm = sm});
    EXPECT_THAT(flipped.wrong_sms, testing::ElementsAre(sm));
    EXPECT_THAT(flipped.mismatch, testing::StartsWith("1 of "));
  }
}

SmRecord run_one_block(const Pipe& pipe, const Workload& workload, int passes, int flip_bit_on_sm = no_sm) {
  constexpr int shared_bytes = 64 << 10;
  const Stream stream;
  const DeviceMemory operands = allocate_on_device(workload.operands.size());
  const DeviceMemory memory = allocate_on_device(sizeof(SmRecord));
  auto* const record = reinterpret_cast<SmRecord*>(memory.get());
  check(cudaFuncSetAttribute(reinterpret_cast<const void*>(pipe.entry),
                             cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes),
        "cudaFuncSetAttribute");
  stream.copy(operands.get(), workload.operands.data(), workload.operands.size());
  stream.fill(record, poison_byte, sizeof(SmRecord));
  stream.launch(pipe.entry, 1, pipe.threads, shared_bytes,
                PipeArguments{operands.get(), record, passes, flip_bit_on_sm});
  return stream.download(record, 1).front();
}

TEST_P(Tcgen05ModelOnGpu, GivesTheHostsAnswerUnlessABitIsFlipped) {
  const Workload workload = GetParam().timed(1);
  // Three passes take each barrier through both of its phases and back.
  const SmRecord healthy = run_one_block(GetParam(), workload, 3);
  EXPECT_EQ(healthy.answer, workload.answer(3));

  // CUDA chooses the SM of a lone block, so the flip goes to the one that the last block had.
  SmRecord last = healthy;
  for (int attempt = 0; attempt < sms_; ++attempt) {
    const int sm = last.sm;
    last = run_one_block(GetParam(), workload, 1, sm);
    EXPECT_EQ(last.answer != workload.answer(1), last.sm == sm);
    if (last.sm == sm) return;
  }
  GTEST_SKIP() << "the block never came to the same SM twice";
}

TEST_P(Tcgen05OnGpuDeathTest, AWaitThatNeverEndsBecomesACudaError) {
  // A trap spoils the process's context, and CUDA does not survive a plain fork.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run_and_report = [] {
    try {
      run_one_block(GetParam(), GetParam().timed(1), 2);
    } catch (const CudaError& error) {
      std::cerr << error.what();
    }
    std::_Exit(0);
  };
  EXPECT_EXIT(run_and_report(), testing::ExitedWithCode(0), "cudaErrorLaunchFailure");
}

std::vector<Pipe> mma_sync_pipes() {
  std::vector<Pipe> pipes = all_pipes();
  std::erase_if(pipes, [](const Pipe& pipe) { return !pipe.kernel.starts_with("mma."); });
  return pipes;
}

std::string kernel_of(const testing::TestParamInfo<Pipe>& test) {
  std::string name(test.param.kernel);
  std::ranges::replace(name, '.', '_');
  return name;
}

INSTANTIATE_TEST_SUITE_P(, MmaSyncOnGpu, testing::ValuesIn(mma_sync_pipes()), kernel_of);
INSTANTIATE_TEST_SUITE_P(, Tcgen05ModelOnGpu, testing::ValuesIn(tcgen05::modelled_pipes()), kernel_of);
INSTANTIATE_TEST_SUITE_P(, Tcgen05OnGpuDeathTest, testing::Values(tcgen05::stuck_pipe()), kernel_of);

}  // namespace

}  // namespace fleetpeak::kernels
