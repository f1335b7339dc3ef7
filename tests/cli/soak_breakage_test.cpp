// A soak that breaks off loses neither a wrong answer nor its windows, and an unproven kernel cannot cost a
// card its soak. A simulated card gives out half way through.
#include <csignal>

#include "tests/cli/fleet_coordinator.h"

namespace fleetpeak::testing {
namespace {

class BrokenSoak : public WithCoordinator {
 protected:
  static std::string in_soak(const std::string& kind) {
    return fault("gpu1", kind, "gpu = 0\ntests = 'sustained'");
  }
  /// The card of gpu1, which is rank 1's, hangs in its soak and has the time to do so until the signal comes.
  Process start_soak(const std::string& faults, const std::string& flags = "") {
    write("fleet.toml", nodes("gpu[0-1]", 1) + in_soak("gpu_hang") + faults);
    return start(
        "exec mpirun -np 2 fleetpeak run --simulate fleet.toml --only fp32,sustained --duration 20 " + flags);
  }
  Json stored(const std::string& flags = "") {
    const Outcome outcome = run("fleetpeak report --format json " + flags);
    return outcome.out.empty() ? Json() : outcome.json();
  }
  bool has_stored_results(std::size_t count, const std::string& flags = "") {
    return eventually([&] {
      const Json report = stored(flags);
      return report.contains("nodes") && result_count(report) == count;
    });
  }
  static void expect_wrong_soak(const Json& gpu) {
    EXPECT_EQ(gpu["findings"][0]["code"], "wrong_result");
    EXPECT_EQ(gpu["results"][1]["verified"], false);
    EXPECT_EQ(gpu["results"][1]["windows"].size(), 10);
    EXPECT_FALSE(gpu["results"][1].contains("other_readings"));
  }

  const std::string two = nodes("gpu[0-1]", 1);
};

TEST_F(BrokenSoak, AWrongAnswerOutlivesAnInterruptAndAKilledRank) {
  for (const int signal : {SIGINT, SIGKILL}) {
    run("rm -f runs.db");
    const Process job = start_soak(in_soak("wrong_result"));
    ASSERT_TRUE(has_stored_results(4));
    kill(signal == SIGINT ? job.pid : processes({"run", "OMPI_COMM_WORLD_RANK=1"}).at(0), signal);
    finish(job);
    EXPECT_EQ(run("fleetpeak report").status, 1);
    expect_wrong_soak(card(stored(), 1));
  }
}

TEST_F(BrokenSoak, ARunThatIsInterruptedAfterAWrongAnswerExitsWithOne) {
  write("fleet.toml", two + in_soak("gpu_hang") + in_soak("wrong_result"));
  const Process job =
      start("exec fleetpeak run --simulate fleet.toml --only fp32,sustained --duration 20 --format json");
  ASSERT_TRUE(has_stored_results(4));
  kill(job.pid, SIGINT);
  const Outcome outcome = finish(job);
  EXPECT_EQ(outcome.status, 1);
  expect_wrong_soak(card(outcome.json(), 1));
}

TEST_F(BrokenSoak, ACrashAfterAWrongAnswerIsReportedWithItAlsoFromTheSpool) {
  const std::string fleet = two + in_soak("gpu_lost") + in_soak("wrong_result");
  const std::string flags = "--only fp32,sustained --duration 20";
  start_coordinator();
  stop_coordinator();
  const Outcome outcome = sweep(fleet, flags + " --timeout 20", "mpirun -np 2");
  EXPECT_EQ(outcome.status, 1);
  start_coordinator();
  ASSERT_EQ(sweep(nodes("other", 1), "--only fp32").status, 0);
  const Json delivered = stored("--db fleet.db " + outcome.json()["run"]["id"].get<std::string>());
  for (const Json& report : {outcome.json(), delivered}) {
    EXPECT_THAT(findings(report), ElementsAre("gpu1/0:wrong_result", "gpu1/0:gpu_lost"));
    expect_wrong_soak(card(report, 1));
    EXPECT_FALSE(card(report, 1)["skipped"][0].contains("windows")) << "their errors would count twice";
  }
}

TEST_F(BrokenSoak, OneThatWasRightSoFarGivesItsWindowsAndNoResult) {
  const Outcome outcome =
      simulate(two + in_soak("gpu_lost"), "--only fp32,sustained --duration 20", "mpirun -np 2");
  for (const Json& report : {outcome.json(), stored()}) {
    EXPECT_THAT(findings(report), ElementsAre("gpu1/0:gpu_lost"));
    EXPECT_EQ(card(report, 1)["results"].size(), 1);
    EXPECT_EQ(card(report, 1)["skipped"][0]["windows"].size(), 10);
  }
}

class BlackwellSoak : public Program {
 protected:
  /// Of a lone B200.
  Json card_with(const std::string& faults, const std::string& tests) {
    return card(simulate(nodes("b1", 1, "", "NVIDIA B200") + faults, "--only " + tests).json());
  }
  static Json soak_of(const Json& gpu) {
    for (const Json& result : gpu["results"]) {
      if (result["test"] == "sustained") return result;
    }
    return Json::object();
  }
};

TEST_F(BlackwellSoak, RunsOnItsOwnKernelOnceThatHasPassedAlsoAlone) {
  for (const char* tests : {"sustained", "tensor_bf16,sustained,memory_pattern"}) {
    const Json gpu = card_with("", tests);
    EXPECT_EQ(soak_of(gpu)["kernel"], "tcgen05.m128n256k16.bf16");
    EXPECT_EQ(gpu["verdict"], "pass") << gpu["findings"];
  }
}

TEST_F(BlackwellSoak, RunsOnTheLibraryWhereItsOwnKernelFails) {
  for (const auto& [kind, more, why] :
       std::vector<std::array<std::string, 3>>{{"wrong_result", "", "gave a wrong answer"},
                                               {"low_rate", "loss = 0.5", "reached only 50% of its rate"},
                                               {"gpu_lost", "", "signal 11"}}) {
    for (const char* tests : {"sustained,memory_pattern", "sustained,tensor_bf16,memory_pattern"}) {
      const Json gpu = card_with(fault("b1", kind, "tests = 'tensor_bf16'\n" + more), tests);
      const Json soak = soak_of(gpu);
      EXPECT_EQ(soak["kernel"], "cublasLt.bf16") << kind;
      EXPECT_EQ(soak["verified"], true);
      EXPECT_THAT(soak.value("remark", ""), HasSubstr(why));
      EXPECT_THAT(gpu["results"].dump(), HasSubstr("memory_pattern"));
      EXPECT_THAT(gpu["findings"].dump(), Not(HasSubstr("gpu_lost")));
    }
  }
}

TEST_F(BlackwellSoak, ACrashInItCostsNoOtherTestAndMayBeTheKernels) {
  const Json gpu = card_with(fault("b1", "gpu_lost", "tests = 'sustained'"), "fp32,sustained,memory_pattern");
  EXPECT_EQ(gpu["skipped"][0]["unproven"], true);
  EXPECT_EQ(gpu["results"].size(), 2);
}

TEST_F(BlackwellSoak, AScreenThatCrashesCostsNeitherItNorALaterTestAndMayBeTheKernels) {
  for (const char* tests : {"sustained:40,screen:30,memory_pattern", "sustained,screen,memory_pattern"}) {
    const Json gpu = card_with(fault("b1", "gpu_lost", "tests = 'screen'"), tests);
    EXPECT_EQ(gpu["verdict"], "untested") << gpu["findings"];
    ASSERT_EQ(gpu["skipped"].size(), 1);
    EXPECT_EQ(gpu["skipped"][0]["test"], "screen");
    EXPECT_EQ(soak_of(gpu)["verified"], true);
    EXPECT_EQ(gpu["results"].size(), 2);
  }
}

TEST_F(BlackwellSoak, TheTrialOfAScreenIsItsResultOnlyIfItIsWrong) {
  const auto screen_with = [&](const std::string& faults) {
    const Json gpu = card_with(faults, "sustained:40,screen:30");
    EXPECT_EQ(soak_of(gpu)["verified"], true);
    EXPECT_EQ(gpu["verdict"], faults.empty() ? "pass" : "fail") << gpu["findings"];
    return gpu["results"][1]["screening"];
  };
  EXPECT_EQ(screen_with("")["seconds"], 30);
  EXPECT_EQ(screen_with(fault("b1", "wrong_result", "unit = 'sine'"))["seconds"], 1);
}

TEST_F(BlackwellSoak, AScreenLeavesOutAUnitWhoseKernelHasFailedItsOwnTestAlsoAlone) {
  const Json gpu = card_with(fault("b1", "gpu_lost", "tests = 'tensor_fp8'"), "screen");
  EXPECT_EQ(gpu["results"][0]["screening"]["units_left_out"], Json{"tensor_fp8"});
  EXPECT_EQ(gpu["verdict"], "untested") << gpu["findings"];
}

}  // namespace
}  // namespace fleetpeak::testing
