// Each of the screen's units on two SMs and for a few rounds. That is little enough for racecheck.
#include <gmock/gmock.h>

#include "kernels/memory/memory_harness.h"
#include "kernels/runtime/list_devices.h"
#include "kernels/screen/screen.h"

namespace fleetpeak::kernels {
namespace {

TEST(ScreenUnitsOnGpu, EachGivesOneAnswerOnBothSmsAtEitherLoadAndAnotherForAnotherSeed) {
  int cc = 0;
  try {
    cc = list_devices().at(0).cc;
  } catch (const CudaError& error) {
    GTEST_SKIP() << "no GPU: " << error.what();
  }
  const Stream stream;
  PipeHarness pipes(0, stream);
  MemoryHarness memory(0, stream);
  std::unique_ptr<Screen> none;
  const auto no_pipe = [](std::string_view /*name*/) { return nullptr; };
  const Rig rig{0, cc, cc, stream, pipes, memory, none, no_pipe, no_pipe};
  const screen::Launcher launcher(rig, {});
  const PinnedMemory answers = allocate_pinned(2 * sizeof(SmRecord));
  const PinnedMemory operations = allocate_pinned(sizeof(std::uint64_t));
  auto* const records = reinterpret_cast<SmRecord*>(answers.get());

  ASSERT_FALSE(launcher.entries().empty());
  for (screen::Launcher::Entry entry : launcher.entries()) {
    entry.blocks = 2;
    entry.passes = 2;
    const auto answer = [&](std::uint64_t seed, screen::Heater heater) {
      launcher.launch(entry, {.block = {.records = records, .flip_bit_on_sm = no_sm},
                              .seed = seed,
                              .operations = reinterpret_cast<std::uint64_t*>(operations.get()),
                              .heater = heater});
      stream.wait();
      EXPECT_EQ(records[0].answer, records[1].answer) << entry.name;
      return records[0].answer;
    };
    const std::uint64_t first = answer(1, screen::Heater::off);
    EXPECT_EQ(answer(1, launcher.heater()), first) << entry.name;
    EXPECT_NE(answer(2, screen::Heater::off), first) << entry.name;
  }
}

}  // namespace
}  // namespace fleetpeak::kernels
