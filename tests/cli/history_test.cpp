#include "tests/cli/reports.h"

namespace fleetpeak::testing {
namespace {

using History = Program;

const char* const new_chip = "cc = '14.0'\nsms = 200\nclock_mhz = 2200\nrates = { fp32 = 256, fp64 = 4 }\n";

TEST_F(History, ALoneUnknownCardIsHeldToItsOwnPastAndTheChangeIsNamed) {
  const std::string fleet = nodes("new1", 1, new_chip, "NVIDIA X1");
  EXPECT_THAT(findings(simulate(fleet).json()), ElementsAre("new1/0:unrated"));
  // However often it is slow, its past does not sink to meet it.
  for (int day = 0; day < 8; ++day) {
    const Outcome outcome = simulate(fleet + fault("new1", "regression", "loss = 0.12"));
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(findings(outcome.json()), ElementsAre("new1/0:regression", "new1/0:unrated"));
    EXPECT_THAT(card(outcome.json())["findings"][0]["message"],
                HasSubstr("Changed since: driver from 580.95.05 to 590.44.01."));
  }
  EXPECT_THAT(findings(run("fleetpeak report --format json | fleetpeak judge - --format json").json()),
              Contains("new1/0:regression"));
  write("policy.toml", "[default]\nhistory_days = 0\n");
  EXPECT_EQ(run("fleetpeak report --policy policy.toml").status, 0);
}

TEST_F(History, ShortRunsDoNotCrowdOutTheBaseline) {
  const std::string fleet = nodes("l1", 1, "", "NVIDIA L4");
  for (int day = 0; day < 7; ++day) simulate(fleet, day == 3 ? "" : "--only fp32");
  write("policy.toml", "[[override]]\ntest = 'dram_*'\nhealthy_share = 0");
  EXPECT_THAT(
      findings(simulate(fleet + fault("l1", "slow_memory", "loss = 0.09"), "--policy policy.toml").json()),
      ElementsAre("l1/0:regression"));
}

TEST_F(History, SlowDecayIsCaught) {
  const std::string fleet = nodes("new1", 1, new_chip, "NVIDIA X1");
  std::vector<std::string> verdicts;
  for (const char* loss : {"0", "0.03", "0.06", "0.09", "0.12"}) {
    const Json first =
        card(simulate(fleet + fault("new1", "slow", fmt::format("loss = {}", loss))).json())["findings"][0];
    verdicts.push_back(first["code"] == "regression" ? first["severity"] : "");
  }
  EXPECT_THAT(verdicts, ElementsAre("", "", "warn", "warn", "fail"));
}

TEST_F(History, ACauseThatTheDataShowIsNotAlsoARegression) {
  simulate(nodes("gpu1", 8));
  const Json report = simulate(nodes("gpu1", 8) + fault("gpu1", "thermal_throttle", "gpu = 2")).json();
  EXPECT_THAT(findings(report), ElementsAre("gpu1/2:thermal_throttle"));
  EXPECT_THAT(card(report, 0, 2)["findings"][0]["message"], HasSubstr("below its own"));
}

TEST_F(History, ALoneNodeMissesTheCardThatItHad) {
  simulate(nodes("gpu1", 8));
  for (int day = 0; day < 2; ++day) {
    const Json report = simulate(nodes("gpu1", 8) + fault("gpu1", "missing_gpu", "gpu = 1")).json();
    EXPECT_EQ(report["nodes"][0]["findings"][0]["message"],
              "The node has 7 GPUs, and it had 8 before. Nothing answers at bus id 0000:1b:00.0.");
  }
  EXPECT_EQ(simulate(nodes("gpu1", 8) + fault("gpu1", "missing_gpu", "gpu = 1"), "--expect-gpus 7").status,
            0);
}

TEST_F(History, SimulatedAndRealRunsNeverSeeEachOther) {
  simulate(nodes("gpu1", 8));
  run("sqlite3 runs.db 'UPDATE runs SET simulated = 0; UPDATE fleet_nodes SET simulated = 0; "
      "UPDATE fleet_places SET simulated = 0'");
  const Outcome outcome = simulate(nodes("gpu1", 8) + fault("gpu1", "missing_gpu", "gpu = 1"));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_FALSE(card(outcome.json()).contains("past"));
}

TEST_F(History, ShowsRunsNodesAndCards) {
  const std::string uuid = card(simulate(nodes("gpu[1-2]", 2)).json(), 1, 1)["uuid"];
  simulate(nodes("gpu[1-2]", 2, "driver = '590.1'") + fault("gpu2", "low_clock", "gpu = 1"));
  const Json runs = run("fleetpeak history --format json").json()["runs"];
  EXPECT_EQ(runs.size(), 2);
  EXPECT_EQ(runs[1]["verdict"], "fail");
  EXPECT_EQ(run("fleetpeak report " + runs[0]["run"]["id"].get<std::string>()).status, 0);
  EXPECT_EQ(run("fleetpeak history gpu2 --format json").json()["cards"].size(), 2);
  const std::string page = run("fleetpeak history " + uuid.substr(0, 12)).out;
  EXPECT_THAT(page, ::testing::ContainsRegex("fp32 +TFLOP/s +66.[0-9] +46.[0-9]"));
  EXPECT_THAT(page, HasSubstr("Changed before #2: driver from 580.95.05 to 590.1."));
  EXPECT_EQ(run("fleetpeak history " + uuid + " --format csv | grep -c ,fp32,").out, "2\n");
  for (const std::string command :
       {"history nobody", "history GPU-", "report 1999", "report 2", "report --db absent.db"}) {
    EXPECT_EQ(run("fleetpeak " + command).status, 2) << command;
  }
}

TEST_F(History, ComparesTwoRuns) {
  simulate(nodes("gpu[1-2]", 2));
  EXPECT_THAT(run("fleetpeak compare").err, HasSubstr("fewer than two runs"));
  simulate(nodes("gpu[2-3]", 2) + fault("gpu2", "slow_memory", "gpu = 1\ntests = 'dram_read'"));
  const std::string page = run("fleetpeak compare").out;
  EXPECT_THAT(page, ::testing::ContainsRegex("gpu2 GPU 1: pass to fail; dram_read -2[456]%"));
  EXPECT_THAT(page, HasSubstr("gpu3 GPU 0: new, pass"));
  EXPECT_THAT(page, HasSubstr("gpu1 GPU 0: gone"));
  EXPECT_EQ(run("fleetpeak compare --format json").json()["cards"].size(), 5);
}

TEST_F(History, AStoredRunKeepsItsPolicyUnlessAnotherIsGiven) {
  write("lenient.toml", "[[override]]\nmodel = '*h100*'\ntest = 'dram_*'\nwarn = 0.4\nfail = 0.5\n");
  write("empty.toml", "");
  EXPECT_EQ(
      simulate(nodes("gpu1", 2) + fault("gpu1", "slow_memory", "gpu = 1"), "--policy lenient.toml").status,
      0);
  EXPECT_EQ(run("rm lenient.toml; fleetpeak report").status, 0);
  EXPECT_EQ(run("fleetpeak report --policy empty.toml").status, 1);
}

TEST_F(History, ADatabaseOfAnotherProgramOrALaterVersionIsLeftAlone) {
  simulate(nodes("gpu1", 1));
  run("sqlite3 runs.db 'PRAGMA user_version = 99'; sqlite3 other.db 'CREATE TABLE mine (x)'; md5sum *.db "
      ">sums");
  EXPECT_THAT(simulate(nodes("gpu1", 1)).err, HasSubstr("schema version 99"));
  EXPECT_THAT(simulate(nodes("gpu1", 1), "--db other.db").err, HasSubstr("another program's database"));
  EXPECT_EQ(run("md5sum -c sums").status, 0);
}

}  // namespace
}  // namespace fleetpeak::testing
