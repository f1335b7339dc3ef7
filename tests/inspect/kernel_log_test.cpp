#include <fmt/format.h>
#include <gmock/gmock.h>

#include "common/input.h"
#include "logs/digest.h"

namespace fleetpeak::testing {
namespace {

/// "XID 79 0000:3b:00.0 REBOOT", for each event.
std::string events_of(const std::string& log) {
  logs::Digest digest;
  std::string room;
  for (const std::string& line : split(log, '\n')) digest.add(logs::plain_line(line, room));
  std::vector<std::string> events;
  for (const pb::LogEvent& event : digest.events()) {
    events.push_back(
        one_line(fmt::format("{} {} {} {} {}", pb::LogEvent::Kind_Name(event.kind()),
                             event.number() > 0 ? std::to_string(event.number()) : "", event.pci_bus_id(),
                             event.grade() > 0 ? pb::LogEvent::Grade_Name(event.grade()) : "",
                             event.followed_by() > 0 ? pb::LogEvent::Sequel_Name(event.followed_by()) : "")));
  }
  return joined(events, "; ");
}

const std::string xid_48 = "NVRM: Xid (PCI:0000:3B:00): 48, pid=7, name=python, An uncorrectable error\n";
const std::string booted = "Linux version 6.8.0-45-generic (gcc 13)\n";

TEST(KernelLog, EveryFormOfALineReadsAlike) {
  for (const std::string start : {"",
                                  "[ 1234.567890] ",
                                  "[1234.567890] [ T291] ",
                                  "<4>[ 1234.567890] ",
                                  "[Fri Aug 30 11:43:09 2024] ",
                                  "[Aug30 11:43] ",
                                  "[  +0.000012] ",
                                  "kern  :warn  : [ 1234.567890] ",
                                  "2024-11-15T12:02:03,470068+00:00 ",
                                  "4,3964,206764307,-;",
                                  "4,3964,206764307,-,caller=T1;",
                                  "Aug  3 11:43:09 gpu3 kernel: ",
                                  "Aug 30 11:43:09 gpu3 kernel: [1234.567890] ",
                                  "2024-11-15T12:02:03.470068+01:00 gpu3.example.org kernel: ",
                                  "2024-11-15T12:02:03+0000 gpu3 kernel: ",
                                  "Fri 2024-08-30 11:43:09 UTC gpu3 kernel: ",
                                  "[ 1234.567890] gpu3 kernel: ",
                                  "1724999999.123456 gpu3 kernel: ",
                                  "gpu3: [ 1234.567890] ",
                                  "/var/log/kern.log:Aug 30 11:43:09 gpu3 kernel: ",
                                  "\x1b[32m[ 1234.567890] \x1b[0m",
                                  "kernel: "}) {
    std::string room;
    EXPECT_TRUE(logs::is_kernel_line(logs::plain_line(start + xid_48, room))) << start;
    EXPECT_EQ(events_of(start + xid_48), "XID 48 0000:3b:00.0") << start;
    EXPECT_EQ(events_of(fmt::format("{0}{1}{0}{2}", start, xid_48, booted)), "XID 48 0000:3b:00.0 REBOOT")
        << start;
  }
  EXPECT_EQ(events_of(R"json({"_TRANSPORT":"kernel","MESSAGE":"NVRM: Xid (PCI:0000:3b:00): 48, x"})json"),
            "XID 48 0000:3b:00.0");
}

TEST(KernelLog, WhatAProgramWritesIsNeitherAnEventNorAReset) {
  EXPECT_EQ(events_of("Aug 30 11:43:09 gpu3 sudo[12]: COMMAND=/bin/grep " + xid_48), "");
  EXPECT_EQ(events_of(xid_48 + "Aug 30 11:43:09 gpu3 logger: " + booted), "XID 48 0000:3b:00.0");
  EXPECT_EQ(events_of(xid_48 + "[12.000000] a.out[7]: segfault in " + booted), "XID 48 0000:3b:00.0");
  EXPECT_EQ(events_of("NVRM: Xid (PCI:0000:3b:00): 145, pid=1, name=Nonfatal XC0, RLW Fatal XC0 i0"),
            "XID 145 0000:3b:00.0 FATAL");
}

TEST(KernelLog, OnlyWhatCameLaterMakesAnEventHistory) {
  const std::string recovery = "NVRM: Xid (PCI:0000:3b:00): 154, GPU recovery action changed from ";
  EXPECT_EQ(events_of(booted + xid_48), "XID 48 0000:3b:00.0");
  EXPECT_EQ(events_of(xid_48 + booted + xid_48), "XID 48 0000:3b:00.0");
  EXPECT_EQ(events_of(xid_48 + "NVRM: loading NVIDIA UNIX Open Kernel Module"), "XID 48 0000:3b:00.0 RESET");
  EXPECT_EQ(events_of(xid_48 + recovery + "0x1 (GPU Reset Required) to 0x0 (None)"),
            "XID 48 0000:3b:00.0 RESET");
  EXPECT_EQ(events_of(xid_48 + recovery + "0x3 (Drain P2P) to 0x0 (None)"), "XID 48 0000:3b:00.0");
  EXPECT_EQ(
      events_of("Dec 31 23:00:00 n kernel: " + xid_48 + "-- Boot 1f --\nJan 01 01:00:00 n kernel: hello"),
      "XID 48 0000:3b:00.0 REBOOT");
  // As journalctl -r writes them.
  EXPECT_EQ(events_of("Jan 01 01:00:00 n kernel: " + xid_48 + "Dec 31 23:00:00 n kernel: " + booted),
            "XID 48 0000:3b:00.0");
  EXPECT_EQ(
      events_of("Mar 02 01:00:00 n kernel: " + xid_48 + "-- Reboot --\nMar 01 01:00:00 n kernel: hello"),
      "XID 48 0000:3b:00.0");
}

TEST(KernelLog, EachKindIsTiedToItsDevice) {
  for (
      const auto& [log, expected] : std::vector<std::pair<std::string, std::string>>{
          {"NVRM: Xid (PCI:0000:01:00 GPU-I:05 GPU-CI:00): 94, pid=1", "XID 94 0000:01:00.0"},
          {"NVRM: Xid (0018:01:00): 31, Ch 0", "XID 31 0018:01:00.0"},
          {"NVRM: The NVIDIA GPU 0000:18:00.0\nNVRM: (PCI ID: 10de:2901) installed in this system has\nNVRM: "
           "fallen off the bus and is",
           "XID 79 0000:18:00.0"},
          {R"(4,1,2,-;NVRM: The NVIDIA GPU 0000:18:00.0\x0aNVRM: (PCI ID: 10de:2901) has\x0aNVRM: fallen off the bus)",
           "XID 79 0000:18:00.0"},
          {"NVRM: Xid (PCI:0000:18:00): 79, x\nNVRM: GPU 0000:18:00.0: GPU has fallen off the bus.",
           "XID 79 0000:18:00.0"},
          {"NVRM: GPU 0000:18:00.0: RmInitAdapter failed! (0x23:0x65:1426)", "START_FAILED 0000:18:00.0"},
          {"nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 22013, Non-fatal, Link 6\nnvidia-nvswitch0: SXid "
           "(PCI:0000:05:00.0): 22013, Severity 0 Engine",
           "SXID 22013 0000:05:00.0 NONFATAL"},
          {"pcieport 0000:00:01.0: AER: Corrected error received: 0000:04:00.0\nnvidia 0000:04:00.0: PCIe "
           "Bus Error: severity=Corrected, type=Physical",
           "PCIE_ERROR 0000:04:00.0 CORRECTED"},
          {"pcieport 0000:00:01.0: PCIe Bus Error: severity=Uncorrectable (Non-Fatal), type=",
           "PCIE_ERROR 0000:00:01.0 NONFATAL"},
          {"mlx5_core 0000:1a:00.1: AER: PCIe Bus Error: severity=Uncorrected (Fatal), type=",
           "PCIE_ERROR 0000:1a:00.1 FATAL"},
          {"mlx5_core 0000:1a:00.0: poll_health:803:(pid 0): Fatal error 1 detected",
           "ADAPTER_ERROR 0000:1a:00.0 FATAL"},
          {"mlx5_core 0000:1a:00.0: Port module event[error]: module 0, Cable error, Bus stuck",
           "ADAPTER_ERROR 0000:1a:00.0 NONFATAL"},
          {"mlx5_core 0000:1a:00.0: mlx5_pcie_event:299:(pid 9): Detected insufficient power on the PCIe "
           "slot (27W).",
           ""},
          {"mlx5_core 0000:1a:00.0 eth0: Link down\nacpi PNP0A08:00: _OSC: platform does not support [AER]",
           ""}})
    EXPECT_EQ(events_of(log), expected) << log;
}

TEST(KernelLog, AFloodOfOneKindLosesNoOtherKindAndIsToldOf) {
  logs::Digest digest;
  for (int bus = 0; bus < 250; ++bus)
    digest.add(fmt::format("pcieport 0000:{:02x}:00.0: PCIe Bus Error: severity=Corrected", bus));
  digest.add(xid_48);
  EXPECT_TRUE(digest.overflowed());
  EXPECT_EQ(digest.events().size(), logs::most_events_of_a_kind + 1);
  EXPECT_EQ(digest.events().back().number(), 48);
}

}  // namespace
}  // namespace fleetpeak::testing
