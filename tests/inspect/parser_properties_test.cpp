#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

#include "coordinator/judge/inspection/counters.h"
#include "tests/inspect/read_anything.h"

namespace fleetpeak::testing {
namespace {

TEST(InspectionProperties, ALogFailsJustWhenAGraveXidFollowsItsLastBoot) {
  std::mt19937 random(1);
  const std::array lines{"Linux version 6.8.0",
                         "NVRM: Xid (PCI:0000:01:00): 13, x",
                         "NVRM: Xid (PCI:0000:02:00): 79, x",
                         "NVRM: Xid (PCI:0000:01:00): 48, x",
                         "eth0: link up",
                         "nvidia-peermem ERROR detected invalid context"};
  for (int trial = 0; trial < 300; ++trial) {
    const auto form = random() % 3;
    std::string log;
    bool grave = false;
    for (std::size_t line = 0, count = 1 + random() % 12; line < count; ++line) {
      const auto which = random() % lines.size();
      grave = which != 0 && (grave || which == 2 || which == 3);
      log += form == 0   ? fmt::format("4,{},{},-;", line, line)
             : form == 1 ? fmt::format("[{}.000000] ", line)
                         : fmt::format("Mar  1 10:00:{:02} n kernel: ", line);
      log += fmt::format("{}{}\n", lines.at(which), random() % 4 == 0 ? "\r" : "");
    }
    EXPECT_EQ(read_anything(log).value().verdict(), grave ? pb::FAIL : pb::PASS) << log;
  }
}

TEST(InspectionProperties, ALineCountsWhereverABlockOfTheFileEnds) {
  const std::string line = "NVRM: Xid (PCI:0000:02:00): 79, x\n";
  for (std::size_t cut = 0; cut <= line.size(); cut += 3) {
    const std::string start = "[1.000000] " + std::string((1 << 20) - 12 - cut, 'x') + "\n";
    EXPECT_EQ(read_anything(start + line).value().verdict(), pb::FAIL) << cut;
  }
}

TEST(InspectionProperties, DamagedInputIsRefusedOrGivesAReportThatCanBeStored) {
  std::mt19937 random(2);
  const std::array<std::string, 4> samples{
      "GPU 00000000:3B:00.0\n Product Name : NVIDIA B200\n Volatile\n DRAM Uncorrectable : 1\n Fabric\n "
      "State : Completed\n Status : x\n Fan Speed : ERR!\n",
      "<nvidia_smi_log><timestamp>x</timestamp><gpu "
      "id='0000:01:00.0'><uuid>GPU-1</uuid><fabric><state>Completed</state></fabric></gpu></nvidia_smi_log>",
      "Mar  1 10:00:00 n kernel: NVRM: Xid (PCI:0000:02:00): 154, changed from 0x0 (None) to 0x1 "
      "(Reset)\nnvidia 0000:04:00.0: PCIe Bus Error: severity=Corrected\n",
      "| NVIDIA-SMI 5 Driver Version: 5 |\n|   0  A  Off | 00000000:01:00.0 Off | 0 |\n|ERR! 38C P5 | 1MiB | "
      "0% D |\n"};
  int read = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::string text = samples.at(random() % samples.size());
    for (auto changes = 1 + random() % 4; changes > 0; --changes)
      text.replace(random() % text.size(), random() % 3, 1 + random() % 2, static_cast<char>(random()));
    const std::optional<pb::Report> report = read_anything(text);
    if (!report) continue;
    ++read;
    // A text that is not UTF-8 would not parse.
    EXPECT_TRUE(pb::Report().ParseFromString(report->SerializeAsString())) << text;
  }
  EXPECT_GT(read, 500);
}

TEST(InspectionProperties, RisesAddUpToWhatWasCountedAcrossWrapAround) {
  std::mt19937 random(3);
  for (int trial = 0; trial < 200; ++trial) {
    std::uint32_t counter = UINT32_MAX - 1 - static_cast<std::uint32_t>(random() % 5000);
    std::uint64_t counted = 0;
    coordinator::Rise rise;
    for (int reading = 0; reading < 10; ++reading) {
      pb::Counters before, now;
      before.set_pcie_replays(counter);
      auto more = static_cast<std::uint32_t>(random() % 1000);
      if (counter + more == UINT32_MAX) ++more;
      now.set_pcie_replays(counter += more);
      counted += more;
      coordinator::add_rise(before, now, false, 300, rise);
    }
    EXPECT_EQ(rise.counters.pcie_replays(), counted);
  }
}

}  // namespace
}  // namespace fleetpeak::testing
