// The program's own inspection, of a stand-in NVML and a folder in the place of /sys, /proc and /dev.
#include "tests/inspect/machine.h"
#include "worker/inspect/log_watch.h"

namespace fleetpeak::testing {
namespace {

/// Without what nvidia-smi -q does not tell.
Json common_states(const Json& report) {
  Json cards = report["nodes"][0]["inspections"][0]["cards"];
  for (Json& card : cards) {
    for (const char* name :
         {"inforom_corrupt", "nvlinks_up", "nvlink_bit_error_rate", "c2c_links", "c2c_links_down"})
      card.erase(name);
    for (const char* name :
         {"energy_j", "nvlink_errors", "nvlink_recoveries", "nvlink_symbol_errors", "c2c_errors"})
      card["counters"].erase(name);
  }
  return cards;
}

TEST_F(Machine, RecordedMachinesPassAndReadAsTheirRecordingsDo) {
  if (!std::filesystem::exists(recordings)) GTEST_SKIP() << "no " << recordings;
  for (const auto& [name, cards] :
       {std::pair("q-h100-x8.xml", 8), {"q-b200-x8.xml", 8}, {"q-gb200-x4.xml", 4}}) {
    const std::string file = recordings + "smi/" + name;
    for (const char* driver : {"new", "old"}) {
      SCOPED_TRACE(fmt::format("{} under the {} driver", name, driver));
      const Outcome outcome = live(fmt::format("--suite inspect --db {}.{}.db", name, driver), driver, file);
      EXPECT_EQ(outcome.status, 0) << outcome.err;
      EXPECT_EQ(verdicts_in(outcome.json()), "");
      ASSERT_EQ(outcome.json()["nodes"][0]["gpus"].size(), cards);
      EXPECT_EQ(card(outcome.json())["nvlinks_up"], 18);
      if (driver != std::string("new")) continue;
      EXPECT_EQ(Json::diff(common_states(outcome.json()),
                           common_states(run("fleetpeak judge --format json " + file).json())),
                Json::array());
    }
  }
}

TEST_F(Machine, ABusyCardPassesWithoutWaiting) {
  set("utilization/gpu_util=100 processes/process_info/pid=4321");
  const Outcome outcome = live();
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(verdicts_in(outcome.json()), "");
  EXPECT_EQ(outcome.json()["nodes"][0]["inspections"][0]["cards"][0]["busy"], true);
  EXPECT_EQ(outcome.json()["nodes"][0]["results"][0]["test"], "inspect");
}

TEST_F(Machine, WhatAnOldDriverOrAUserCannotReadIsListedAndChangesNothing) {
  set("sram_needs_root=1 ecc_errors/aggregate/sram_threshold_exceeded=Yes");
  std::filesystem::remove(path("root/dev/kmsg"));
  const Outcome user = live();
  EXPECT_EQ(user.status, 0);
  EXPECT_THAT(user.out, HasSubstr(R"("what": "the SRAM threshold", "reason": "only root may read it")"));
  EXPECT_THAT(user.out, HasSubstr(R"("what": "the kernel log", "reason": "/dev/kmsg: No such)"));
  const Outcome old = live("--suite inspect", "old");
  EXPECT_EQ(old.json()["verdict"], "pass");
  EXPECT_THAT(run("fleetpeak report").out, HasSubstr("the driver is too old"));
  EXPECT_EQ(old.json()["nodes"][0]["inspections"][0]["cards"][0]["fabric"]["ready"], true);
}

TEST_F(Machine, NoDriverIsNoPass) {
  const Outcome outcome = live("--suite inspect", "new", path("absent.xml"));
  EXPECT_EQ(outcome.status, 3);
  EXPECT_EQ(verdicts_in(outcome.json()), "untested:driver_error");
}

TEST_F(Machine, EachStateGivesOneFindingLiveAndFromItsRecording) {
  for (const auto& [settings, expected] : std::vector<std::pair<std::string, std::string>>{
           {"gpu_recovery_action=Reset", "fail:needs_reset"},
           {"gpu_recovery_action=Reboot", "fail:needs_reset"},
           {"gpu_recovery_action=Drain_and_Reset", "fail:needs_reset"},
           {"ecc_errors/channel_repair_pending=Yes", "fail:needs_reset"},
           {"ecc_errors/unrepairable_memory=Yes", "fail:memory_error"},
           {"ecc_errors/aggregate/sram_threshold_exceeded=Yes", "fail:memory_error"},
           {"remapped_rows/remapped_row_failure=Yes", "fail:memory_error"},
           {"remapped_rows/remapped_row_pending=Yes", "fail:memory_error"},
           {"remapped_rows/remapped_row_unc=2", "note:memory_error"},
           {"ecc_errors/volatile/dram_uncorrectable=1", "fail:memory_error"},
           {"ecc_errors/aggregate/dram_uncorrectable=1", "note:memory_error"},
           {"clocks_event_reasons/clocks_event_reason_hw_power_brake_slowdown=Active", "fail:power_brake"},
           {"clocks_event_reasons/clocks_event_reason_sw_thermal_slowdown=Active", "warn:thermal_throttle"},
           {"temperature/gpu_temp_tlimit=1", "warn:poor_cooling"},
           {"fan_speed=Unknown_Error", "warn:card_error"},
           {"pci/pci_gpu_link_info/link_widths/current_link_width=8x", "warn:slow_host_link"},
           {"fabric/state=In_Progress", "fail:fabric_error"},
           {"fabric/status=Insufficient_Resources", "fail:fabric_error"},
           {"fabric/health/summary=Unhealthy", "fail:fabric_error"},
           {"fabric/health/incorrect_configuration=No_Partition", "fail:fabric_error"},
           {"fabric/health/bandwidth=Degraded", "warn:fabric_error"},
           {"fabric/cliqueId=7", "warn:fabric_error"}}) {
    build(2);
    set("nvlinks=18 " + settings);
    EXPECT_EQ(verdicts_in(live("--suite inspect --db :memory:").json()), expected) << settings;
    EXPECT_EQ(verdicts_in(run("fleetpeak judge smi.xml --format json").json()), expected) << settings;
  }
}

TEST_F(Machine, WhatOnlyNvmlTellsIsJudgedToo) {
  const auto fresh = [&] { return verdicts_in(live("--suite inspect --db :memory:").json()); };
  set("inforom_corrupt=1");
  EXPECT_EQ(fresh(), "warn:card_error");
  build(8);
  set("nvlinks=16");
  EXPECT_EQ(fresh(), "fail:slow_gpu_link");
  build(4, "NVIDIA GB200", "Blackwell");
  set("c2c_mode=Enabled");
  set_field(220, 3, 0x90d);
  EXPECT_EQ(fresh(), "") << "9e-13";
  set_field(220, 3, 0x20c);
  EXPECT_EQ(fresh(), "fail:slow_gpu_link") << "2e-12";
  set_field(220, 3, 0xfff);
  set_field(171, 2, 0);
  EXPECT_EQ(fresh(), "fail:slow_host_link");
}

TEST_F(Machine, CountersCountByTheirRiseAndCloseOnlyUnderLoad) {
  set_field(162, 7, 40);
  set("pci/replay_counter=90000");
  EXPECT_EQ(seen(), "");
  EXPECT_EQ(seen(), "");
  set("pci/replay_counter=90200");
  set_field(162, 7, 41);
  const Outcome risen = live();
  EXPECT_EQ(verdicts_in(risen.json()), "fail:slow_gpu_link warn:slow_host_link");
  EXPECT_THAT(risen.out, HasSubstr("retrain 1 time in 5 min. Link 7"));
  write("saved.json", risen.out);
  EXPECT_EQ(verdicts_in(run("fleetpeak judge saved.json --format json").json()), verdicts_in(risen.json()));
  EXPECT_EQ(seen(), "note:still_failed");
  EXPECT_EQ(defects().size(), 2) << "an idle link has no errors to show";
  set("utilization/gpu_util=100");
  seen();
  ASSERT_EQ(defects().size(), 1);
  EXPECT_EQ(defects()[0]["closes_with"], "fleetpeak run --only p2p");
}

TEST_F(Machine, AnXidStandsUntilWhatItAsksForHasHappened) {
  log_line(xid_record(1, 13) + xid_record(2, 119));
  EXPECT_EQ(seen(), "fail:xid_error");
  put("dev/kmsg", "");
  EXPECT_EQ(seen(), "fail:xid_error") << "the log has lost it, and the card still needs its reset";
  ASSERT_EQ(defects().size(), 1);
  EXPECT_EQ(defects()[0]["closes_with"], "fleetpeak run --suite inspect");
  log_line(xid_record(1, 13) + xid_record(2, 119));
  set("energy_j=5");
  EXPECT_EQ(seen(), "");
  EXPECT_EQ(seen(), "");
  EXPECT_THAT(defects(), IsEmpty());

  log_line(xid_record(3, 79));
  EXPECT_EQ(seen(), "fail:xid_error");
  set("energy_j=1");
  EXPECT_EQ(seen(), "fail:xid_error") << "a reset is no reboot";
  boot("second");
  EXPECT_EQ(seen(), "");
}

TEST_F(Machine, AnOperatorOrTheDriverCanTellOfAResetThatLeftNoLine) {
  log_line(xid_record(1, 119));
  EXPECT_EQ(seen(), "fail:xid_error");
  run("fleetpeak clear n1");
  EXPECT_EQ(seen(), "");
  EXPECT_EQ(seen(), "");
  log_line(xid_record(2, 119));
  EXPECT_EQ(seen(), "fail:xid_error") << "the same again is a new event";
  log_line(xid_record(3, 154, "GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)"));
  set("gpu_recovery_action=Reset");
  EXPECT_EQ(seen(), "fail:needs_reset fail:xid_error");
  set("gpu_recovery_action=None");
  EXPECT_EQ(seen(), "");
}

TEST_F(Machine, WhatAsksForNoResetCountsOnce) {
  log_line(xid_record(1, 31));
  EXPECT_EQ(seen(), "note:xid_error");
  EXPECT_EQ(seen(), "");
  log_line(xid_record(2, 92));
  EXPECT_EQ(seen(), "warn:xid_error");
  EXPECT_EQ(seen(), "");
}

TEST_F(Machine, WithoutTheLogNvmlsEventsAreHeardAndKept) {
  std::filesystem::remove(path("root/dev/kmsg"));
  set("xid=119");
  const Outcome heard = live("--only inspect,network");
  EXPECT_EQ(heard.status, 1);
  EXPECT_THAT(card(heard.json())["findings"][0]["message"], HasSubstr("The driver reported Xid 119"));
  EXPECT_EQ(seen(), "fail:xid_error");
  EXPECT_THAT(processes(), IsEmpty());
}

TEST_F(Machine, AnEventIsTiedToTheTestThatItsCardWasRunning) {
  log_line(xid_record(1, 13));
  worker::LogWatch watch(path("root"));
  pb::Inspection before, after;
  watch.take(before);
  watch.note_test("0000:10:00.0", "fp32");
  log_line(xid_record(2, 48));
  watch.note_test("0000:11:00.0", "fp64");
  watch.note_test("0000:10:00.0", "dram_read");
  watch.note_test("0000:10:00.0", "h2d");
  watch.take(after);
  ASSERT_EQ(before.events_size(), 1);
  EXPECT_EQ(before.events(0).test(), "");
  ASSERT_EQ(after.events_size(), 1);
  EXPECT_EQ(after.events(0).number(), 48);
  EXPECT_EQ(after.events(0).test(), "dram_read");
}

}  // namespace
}  // namespace fleetpeak::testing
