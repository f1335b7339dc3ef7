// What may, and what may not, be taken for the end of a fault.
#include "tests/inspect/machine.h"
#include "tests/inspect/sysfs_tree.h"

namespace fleetpeak::testing {
namespace {

class Evidence : public Machine {
 protected:
  void flaps(int count) const {
    put("sys/class/infiniband/mlx5_0/ports/1/counters/link_downed", std::to_string(count));
  }
  void put_cards_on_bus() {
    for (const char* id : {"0000:10:00.0", "0000:11:00.0"}) {
      tree_.add_function({id, "", "0x10de", "0x030200"});
      put(fmt::format("proc/driver/nvidia/gpus/{}/information", id), "");
    }
  }
  SysfsTree tree_{path("root")};
};

TEST_F(Evidence, TwoReadingsThatOvertakeEachOtherAreNoResetAndNoFlap) {
  tree_.add_port("mlx5_0", "", 400);
  flaps(11);
  log_line(xid_record(1, 95));
  EXPECT_EQ(seen(), "fail:xid_error");
  pause_seconds_ = 1;
  set("energy_j=8999");
  flaps(10);
  EXPECT_EQ(seen(), "fail:xid_error");
  flaps(11);
  EXPECT_EQ(seen(), "fail:xid_error");
  set("energy_j=20");
  EXPECT_EQ(seen(), "") << "a real reset shows at once";
}

TEST_F(Evidence, ACountFromBeforeTheBootIsNoResetAfterIt) {
  seen();
  boot("second");
  log_line(xid_record(1, 119));
  set("energy_j=N/A");
  EXPECT_EQ(seen(), "fail:xid_error");
  set("energy_j=20");
  EXPECT_EQ(seen(), "fail:xid_error");
}

TEST_F(Evidence, TheFabricHasToBeSeenSound) {
  set("fabric/state=In_Progress nvlinks=18", 1);
  EXPECT_EQ(seen(), "fail:fabric_error");
  live("--only fp32");
  build(1);
  seen();
  EXPECT_THAT(defects().dump(), HasSubstr("fabric_error"))
      << "CUDA did not start, and then the card was hidden";
  build(2);
  set("fabric/health/summary=Unhealthy");
  seen();
  set("fabric/health/summary=N/A");
  seen();
  EXPECT_THAT(defects().dump(), HasSubstr("unhealthy"));
  build(2);
  seen();
  EXPECT_THAT(defects().dump(), Not(HasSubstr("fabric_error")));
}

TEST_F(Evidence, ClearingOneDeviceClearsNoOther) {
  for (const int card : {0, 1})
    log_line(fmt::format(
        "3,{0},1,-;nvidia 0000:1{0}:00.0: PCIe Bus Error: severity=Uncorrected (Fatal), type=x\n", card));
  EXPECT_EQ(seen(), "fail:pcie_error fail:pcie_error");
  run("fleetpeak clear GPU-0");
  EXPECT_EQ(seen(), "fail:pcie_error");
  EXPECT_EQ(defects().at(0)["uuid"], "GPU-1");
}

TEST_F(Evidence, ACardThatIsNotListedKeepsTheXidThatSaysWhy) {
  put_cards_on_bus();
  build(1);
  log_line("4,1,1,-;NVRM: Xid (PCI:0000:11:00): 119, Timeout\n");
  EXPECT_THAT(seen(), Not(HasSubstr("xid_error"))) << "it may be another job's";
  EXPECT_THAT(verdicts_in(live("--suite inspect", "new", path("absent.xml")).json()),
              HasSubstr("fail:xid_error"));
  seen();
  EXPECT_THAT(defects().dump(), HasSubstr("xid_error"));
  log_line("4,2,2,-;NVRM: Xid (PCI:0000:11:00): 79, GPU has fallen off the bus.\n");
  EXPECT_THAT(seen(), HasSubstr("fail:xid_error"));
}

TEST_F(Evidence, AFurtherSignMakesAFaultNoEasierToClose) {
  set("remapped_rows/remapped_row_pending=Yes ecc_errors/volatile/dram_uncorrectable=1");
  seen();
  EXPECT_EQ(defects().at(0)["closes_with"], "fleetpeak run --only dram_read");
}

TEST_F(Evidence, APortThatCannotBeReadHasNotGone) {
  for (const char* name : {"mlx5_0", "mlx5_1"}) tree_.add_port(name, "", 400);
  put_cards_on_bus();
  seen();
  std::filesystem::remove(path("root/sys/class/infiniband/mlx5_1/ports/1/state"));
  EXPECT_EQ(seen(), "");
  std::filesystem::remove_all(path("root/sys/class/infiniband"));
  put("sys/bus/pci/drivers/mlx5_core/0000:20:00.0/vendor", "0x15b3");
  put("sys/module/mlx5_ib/refcnt", "0");
  EXPECT_EQ(seen(), "") << "another network namespace has them";
  std::filesystem::remove_all(path("root/sys/module/mlx5_ib"));
  EXPECT_EQ(seen(), "fail:slow_network fail:slow_network");
}

TEST_F(Evidence, WhatWasClearedStaysSoWhileTheCoordinatorIsAway) {
  start_coordinator();
  const std::string flags = "--suite inspect --timeout 4 --coordinator " + address;
  log_line(xid_record(1, 119));
  EXPECT_EQ(live(flags).status, 1);
  ask("clear n1");
  EXPECT_EQ(live(flags).status, 0);
  stop_coordinator();
  EXPECT_EQ(live(flags).status, 0);
  log_line(xid_record(2, 119));
  EXPECT_EQ(live(flags).status, 1);
}

}  // namespace
}  // namespace fleetpeak::testing
