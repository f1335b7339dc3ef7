// Recordings as people really send them: pasted, quoted, cut, and inside bug reports.
#include "tests/inspect/machine.h"

namespace fleetpeak::testing {
namespace {

class SentFiles : public Program {
 protected:
  Outcome judge_text(const std::string& text) {
    write("sent.txt", text);
    return run("fleetpeak judge --format json sent.txt");
  }
  void expect_each(const std::vector<std::pair<std::string, std::string>>& cases) {
    for (const auto& [text, expected] : cases) {
      const Outcome outcome = judge_text(text);
      EXPECT_EQ(outcome.status == 2 ? "refused" : verdicts_in(outcome.json()), expected)
          << text << outcome.err;
    }
  }
};

const std::string gone = "NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus.\n";
const std::string broken = "NVRM: Xid (PCI:0000:3b:00): 48, DBE\n";
const std::string kernel_start = "Linux version 6.8.0\n";
const std::string loaded = "NVRM: loading NVIDIA UNIX x86_64 Kernel Module\n";

TEST_F(SentFiles, OnlyWhatIsShownToBeLaterMakesAnEventHistory) {
  const std::string late = "[ 8112.000000] ", early = "[    0.000000] ";
  const std::string monday = "Jul 13 09:00:00 n kernel: ", tuesday = "Jul 14 09:00:00 n kernel: ";
  const std::string report = "Start of NVIDIA bug report log file.\n", rule = "____________________\n";
  expect_each({{late + gone + early + kernel_start, "note:xid_error"},
               {late + gone + kernel_start, "fail:xid_error"},
               {monday + gone + "-- Reboot --\r\n" + tuesday + "up\r\n", "note:xid_error"},
               {early + "up\r" + late + broken + late + "up\r" + late + loaded, "note:xid_error"},
               {late + gone + "root@n1:~# dmesg | head -1\n" + early + kernel_start, "fail:xid_error"},
               {late + broken + "[me@n1 ~]$ dmesg | grep loading\n" + early + loaded, "fail:xid_error"},
               {early + broken + "$ dmesg | grep loading\n" + late + loaded, "note:xid_error"},
               {monday + late + gone + tuesday + early + loaded, "note:xid_error"},
               {tuesday + late + gone + monday + early + loaded, "fail:xid_error"},
               {report + "dmesg:\n" + early + kernel_start + late + gone + rule + "*** /proc/version\n" +
                    kernel_start,
                "fail:xid_error"},
               {report + "  /var/log/kern.log:\n" + monday + gone + rule + "dmesg:\n" + early + kernel_start,
                "note:xid_error"},
               {report + "  journalctl -b -0:\n" + monday + gone + "dmesg:\n" + early + kernel_start,
                "fail:xid_error"},
               {report + "  journalctl -b -1:\n" + monday + gone, "note:xid_error"},
               {report + "  journalctl -b -0:\n" + broken + "  journalctl -b -1:\n" + broken + loaded,
                "fail:xid_error"}});
}

TEST_F(SentFiles, AMangledXidIsStillFound) {
  expect_each(
      {{"> > [ 1.000000] " + gone, "fail:xid_error"},
       {"[ 1.000000] NVRM:\xC2\xA0Xid\xC2\xA0(PCI:0000:3b:00):\xC2\xA0 48, DBE\n", "fail:xid_error"},
       {"[ 1.000000] NVRM: \x1b[01;31m\x1b[KXid\x1b[m\x1b[K (PCI:0000:3b:00): 48, DBE\n", "fail:xid_error"},
       {"11月 16 04:38:20 n kernel: " + gone, "fail:xid_error"},
       {"[ 1.000000] NVRM: GPU 0000:3b:00.0: GPU has\nfallen off the bus.\n", "fail:xid_error"},
       {"[ 1.000000] NVRM: Xid\n(PCI:0000:3b:00): 48, DBE\n", "warn:xid_error"},
       {"NVRM: Xid (PCI:0000:3b:00): 45, Ch 00000001 caused by previous Xid 149\n", "warn:xid_error"},
       {"NVRM: Assertion failed: Reset required [NV_ERR_RESET_REQUIRED]\n", "fail:xid_error"},
       {"[2026-01-02 03:04:05.123] INFO training step 1\n", "refused"}});
}

TEST_F(SentFiles, ACardThatStaysOutFails) {
  const std::string probe = "nvidia: probe of 0000:14:00.0 failed with error -1\n";
  const std::string start = "NVRM: GPU 0000:0a:00.0: RmInitAdapter failed! (0x24:0x72:1568)\n";
  expect_each({{probe + loaded, "fail:card_error"},
               {probe + loaded + loaded, "note:card_error"},
               {"NVRM: ignoring the legacy GPU 0000:14:00.0\n" + probe + loaded, ""},
               {start, "warn:card_error"},
               {start + start, "fail:card_error"},
               {"NVRM: GPU 0000:3b:00.0: GPU does not have the necessary power cables connected.\n",
                "fail:card_error"}});
}

TEST_F(SentFiles, EachFormOfAPcieErrorReachesItsCard) {
  const auto by_firmware = [](const char* severity, const char* device) {
    std::string log;
    for (const std::string& line :
         {fmt::format("event severity: {}", severity), std::string("  device_id: 0000:19:00.0"),
          fmt::format("  vendor_id: 0x10de, device_id: {}", device)})
      log += "[ 1.000000] {1}[Hardware Error]: " + line + "\n";
    return log;
  };
  expect_each({{"pcieport 0000:00:03.0: PCIe Bus Error: severity=Uncorrected (Fatal), type=x\n"
                "nvidia 0000:03:00.0: AER: can't recover (no error_detected callback)\n",
                "warn:pcie_error fail:pcie_error"},
               {"pcieport 0000:17:01.0: DPC: containment event, status:0x1f01\n", "warn:pcie_error"},
               {by_firmware("fatal", "0x2330"), "fail:pcie_error"},
               {by_firmware("corrected", "0x2330"), "note:pcie_error"},
               {by_firmware("fatal", "0x22b2"), "warn:pcie_error"},
               {"mlx5_core 0000:0c:00.0 eth2: TX timeout detected\n", "warn:slow_network"},
               {"nvidia-nvswitch0: SXid (PCI:0000:c1:00.0): 10004, NVSWITCH Temperature 102C\n",
                "warn:fabric_error"}});
}

TEST_F(SentFiles, NeitherAPrefixNorOtherOutputHidesACardsState) {
  const std::string title = "==============NVSMI LOG==============\n";
  const std::string text = title +
                           "\nAttached GPUs : 1\nGPU 00000000:3B:00.0\n"
                           "    Remapped Rows\n        Pending : Yes\n";
  const auto xml = [](const char* pending) {
    return fmt::format(
        "<nvidia_smi_log>\n<gpu id=\"00000000:4C:00.0\">\n<remapped_rows>\n<remapped_row_pending>{}"
        "</remapped_row_pending>\n</remapped_rows>\n</gpu>\n</nvidia_smi_log>\n",
        pending);
  };
  for (const std::string prefix : {"> ", "gpu003: ", "0: ", "2026-01-02T03:04:05.123Z ", "\xC2\xA0"}) {
    for (const std::string& output : {text, xml("Yes")}) {
      std::string sent;
      for (const std::string& line : split(output, '\n')) sent += prefix + line + "\n";
      expect_each({{sent, "fail:memory_error"}});
    }
  }
  expect_each({{xml("No") + text, "fail:memory_error"},
               {xml("No") + "NVRM: Xid (PCI:0000:4c:00): 79, pid='<unknown>'\n", "fail:xid_error"},
               {"n1: " + title + "n2: " + title + text, "refused"}});
}

TEST_F(SentFiles, ACardIsNumberedOnlyAmongAllOfItsNodes) {
  const Json lost = card(
      judge_text("Unable to determine the device handle for GPU3: 0000:4C:00.0: Unknown Error\n").json());
  EXPECT_EQ(lost["verdict"], "fail");
  EXPECT_FALSE(lost.contains("index"));
  EXPECT_THAT(run("fleetpeak judge sent.txt --format prometheus").out, Not(HasSubstr("gpu=\"0\"")));
}

}  // namespace
}  // namespace fleetpeak::testing
