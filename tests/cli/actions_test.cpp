// What the fleet coordinator does about a verdict. The real schedulers are in tests/deploy.
#include "tests/cli/fleet_coordinator.h"

namespace fleetpeak::testing {
namespace {

class Acting : public WithCoordinator {
 protected:
  void SetUp() override {
    // Slurm itself is in tests/deploy; this one only records what it is told.
    write("scontrol",
          "#!/bin/sh\necho \"$@\" >>calls\nif [ $1 = show ]; then printf 'NodeName=%s x\\n State=IDLE\\n' "
          "\"$3\"; else echo "
          "\"$@\" >>told; fi\n");
    write("hook", "#!/bin/sh\ncat >change-$$.part && mv change-$$.part \"change-$1-$$.json\"\n");
    run("chmod +x scontrol hook");
    setenv("PATH", fmt::format("{}:{}", path(""), getenv("PATH")).c_str(), 1);
  }
  bool logs(const std::string& text) {
    return eventually([&] { return log().find(text) != std::string::npos; });
  }
};

TEST_F(Acting, SimulatedNodesAndDryRunsTouchNothing) {
  start_coordinator("--slurm-drain --on-change ./hook");
  sweep(nodes("gpu[1-4]", 1) + fault("gpu2", "low_clock"));
  stop_coordinator(SIGTERM);
  start_coordinator("--slurm-drain --act-on-simulated --dry-run --on-change ./hook");
  EXPECT_TRUE(logs(
      "dry run, would run: scontrol update NodeName=gpu2 State=DRAIN Reason=fleetpeak: low_clock on GPU 0"));
  stop_coordinator(SIGTERM);
  EXPECT_EQ(run("ls | grep -cE '^(told|change)'").out, "0\n");
  start_coordinator("--slurm-drain --act-on-simulated");
  EXPECT_TRUE(eventually([&] {
    return read("told") == "update NodeName=gpu2 State=DRAIN Reason=fleetpeak: low_clock on GPU 0\n";
  }));
}

TEST_F(Acting, DrainingStopsWhenTooManyFailAndNeverTakesANameForMany) {
  start_coordinator("--slurm-drain --act-on-simulated");
  sweep(nodes("gpu[1-8],ALL", 1) + fault("gpu[1-3],ALL", "low_clock"));
  EXPECT_TRUE(logs("4 of 9 nodes fail, so draining has stopped"));
  EXPECT_THAT(run("curl -s http://" + http + "/metrics").out, HasSubstr("\nfleetpeak_drain_halted 1\n"));
  sweep(nodes("gpu[1-3]", 1));
  EXPECT_TRUE(logs("ALL: Slurm has no node of that name"));
  EXPECT_EQ(read("told"), "");
}

TEST_F(Acting, ASitesCommandGetsEachChangeOfVerdictAsJsonAndNoShell) {
  start_coordinator("--act-on-simulated --on-change ./hook '$(x)'");
  const auto changes = [&] {
    return run("grep -ho '\"previous.*\"node\"\\|\"simulated\": true, \"verdict\": \"[a-z]*' "
               "'change-$(x)'*.json | wc -l")
        .out;
  };
  sweep(nodes("gpu1", 1));
  EXPECT_TRUE(eventually([&] { return changes() == "1\n"; }));
  sweep(nodes("gpu1", 1));
  sweep(nodes("gpu1", 1) + fault("gpu1", "slow_sm"));
  EXPECT_TRUE(eventually([&] { return changes() == "2\n"; }));
  const Json change = run("cat \"$(grep -l previous change-*.json)\"").json();
  EXPECT_EQ(change["previous"], "pass");
  EXPECT_EQ(change["node"]["gpus"][0]["findings"][0]["code"], "slow_sm");
}

TEST_F(Acting, ASlowCommandDelaysNoDrainAndAPassingNodeCausesNoCall) {
  write("slow", "#!/bin/sh\ntouch started\nuntil [ -e free ]; do sleep 0.05; done\n");
  run("chmod +x slow");
  start_coordinator("--slurm-drain --act-on-simulated --on-change ./slow");
  sweep(nodes("gpu[1-4]", 1));
  ASSERT_TRUE(eventually([&] { return std::filesystem::exists(path("started")); }));
  sweep(nodes("gpu[1-4]", 1) + fault("gpu4", "low_clock"));
  EXPECT_TRUE(logs("State=DRAIN"));
  EXPECT_THAT(log(), Not(HasSubstr("./slow failed"))) << "it was still running";
  EXPECT_EQ(run("grep -v gpu4 calls").out, "");
  write("free", "");
}

TEST_F(Acting, ANodeWithoutCudaIsDrainedOnlyIfThatIsAskedFor) {
  start_coordinator("--slurm-drain --act-on-simulated --max-drain-share 1");
  sweep(nodes("gpu[1-2]", 1) + fault("gpu1", "driver_error") + fault("gpu2", "low_clock"));
  EXPECT_TRUE(logs("NodeName=gpu2 State=DRAIN"));
  stop_coordinator(SIGTERM);
  EXPECT_THAT(read("calls"), Not(HasSubstr("gpu1")));
  start_coordinator("--slurm-drain --act-on-simulated --max-drain-share 1 --drain-driver-errors");
  EXPECT_TRUE(logs("NodeName=gpu1 State=DRAIN Reason=fleetpeak: driver_error"));
  EXPECT_THAT(run("fleetpeak coordinator --drain-driver-errors").err, HasSubstr("it needs --slurm-drain"));
}

}  // namespace
}  // namespace fleetpeak::testing
