// When fleetpeak itself fails, the cards are untested and the cause is given. None of them is condemned.
#include <csignal>

#include "tests/cli/reports.h"

namespace fleetpeak::testing {
namespace {

class OwnFailure : public Program {
 protected:
  static std::string sabotage(const std::string& mode) {
    return "ulimit -c 0; LD_PRELOAD=" FLEETPEAK_SABOTEUR " SABOTAGE=" + mode;
  }
  /// Card 0 stops in its last test, where the saboteur has its say. Left alone, it keeps the job open for 5
  /// s.
  static std::string stopping_fleet() {
    return nodes("gpu1", 2) + fault("gpu1", "gpu_hang", "gpu = 0\ntests = 'd2h'");
  }
  Process start_run(const std::string& fleet, const std::string& command) {
    write("fleet.toml", fleet);
    return start(command + " run --simulate fleet.toml --format json");
  }
  bool has_stored(std::size_t results) {
    return eventually([&] {
      const Outcome stored = run("fleetpeak report --format json");
      return !stored.out.empty() && result_count(stored.json()) == results;
    });
  }
};

TEST_F(OwnFailure, AChildThatThrowsOrAbortsLeavesItsCardIncompleteWithItsLastWords) {
  for (const auto& [mode, cause] : {std::pair("throw", "during d2h: vector too long ?."),
                                    std::pair("throw_int", "during d2h: an exception of no known type."),
                                    std::pair("abort", "(Aborted) during d2h: assertion `x' failed.")}) {
    const Outcome outcome = simulate(stopping_fleet(), "", sabotage(mode));
    EXPECT_EQ(outcome.status, 3) << mode;
    EXPECT_THAT(findings(outcome.json()), ElementsAre("gpu1/0:incomplete"));
    EXPECT_THAT(card(outcome.json())["findings"][0]["message"], HasSubstr(cause));
    EXPECT_EQ(result_count(outcome.json()), 2 * 18 - 1);
  }
}

TEST_F(OwnFailure, ABusErrorIsStillALostCard) {
  const Json report = simulate(stopping_fleet(), "", sabotage("crash")).json();
  EXPECT_THAT(findings(report), ElementsAre("gpu1/0:gpu_lost"));
  EXPECT_THAT(card(report)["findings"][0]["message"], HasSubstr("assertion `x' failed"));
}

TEST_F(OwnFailure, AChildThatIsKilledFromOutsideIsNoLostCard) {
  const Process job = start_run(stopping_fleet(), "exec fleetpeak");
  ASSERT_TRUE(has_stored(2 * 18 - 1));
  for (const pid_t child : processes({"__child"})) kill(child, SIGKILL);
  const Outcome outcome = finish(job);
  EXPECT_THAT(findings(outcome.json()), ElementsAre("gpu1/0:incomplete"));
  EXPECT_THAT(card(outcome.json())["findings"][0]["message"], HasSubstr("signal 9"));
}

TEST_F(OwnFailure, ChildrenThatCannotStartSayWhy) {
  const Outcome simulated = simulate(nodes("gpu1", 2), "", sabotage("no_start"));
  EXPECT_THAT(findings(simulated.json()), ElementsAre("gpu1/0:incomplete", "gpu1/1:incomplete"));
  EXPECT_THAT(simulated.out, HasSubstr("error while loading shared libraries"));
  const Outcome real =
      run(sabotage("no_start") + " FLEETPEAK_HOST=n fleetpeak run --expect-gpus 8 --format json");
  EXPECT_EQ(real.status, 3);
  EXPECT_THAT(findings(real.json()), ElementsAre("n:incomplete"));
  EXPECT_THAT(real.out, HasSubstr("error while loading shared libraries"));
}

TEST_F(OwnFailure, ASignalToEveryProcessWhileTheChildrenStartCondemnsNothing) {
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) {
    const Process job = start_run(nodes("gpu1", 2), sabotage("slow_start") + " exec fleetpeak");
    ASSERT_TRUE(eventually([&] { return processes({"__child"}).size() == 2; }));
    for (const pid_t child : processes({"__child"})) kill(child, signal);
    // Time enough for the parent to see a child that has died of it.
    usleep(100'000);
    kill(job.pid, signal);
    const Outcome outcome = finish(job);
    EXPECT_EQ(outcome.status, 3) << signal;
    EXPECT_THAT(findings(outcome.json()),
                ElementsAre("run:incomplete", "gpu1/0:incomplete", "gpu1/1:incomplete"));
    EXPECT_THAT(card(outcome.json())["findings"][0]["message"], HasSubstr("the run was interrupted"));
  }
}

TEST_F(OwnFailure, ASignalBeforeAnyNodeHasReportedLeavesItIncompleteAndNotMissing) {
  const Outcome outcome =
      simulate(nodes("gpu1", 2), "--expect-gpus 2 --expect-hosts gpu9", sabotage("early_signal"));
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(findings(outcome.json()),
              ElementsAre("run:incomplete", "gpu1:incomplete", "gpu9:node_missing"));
  EXPECT_EQ(findings(run("fleetpeak report --format json").json()), findings(outcome.json()));
}

TEST_F(OwnFailure, ASignalToStartingChildrenAloneIsIgnored) {
  const Process job = start_run(nodes("gpu1", 2), sabotage("slow_start") + " exec fleetpeak");
  ASSERT_TRUE(eventually([&] { return processes({"__child"}).size() == 2; }));
  for (const pid_t child : processes({"__child"})) kill(child, SIGTERM);
  write("now", "");
  EXPECT_EQ(finish(job).status, 0);
}

TEST_F(OwnFailure, AProgramThatIsReplacedInMidRunSaysSo) {
  ASSERT_EQ(run("cp \"$(command -v fleetpeak)\" copy").status, 0);
  write("suite.toml", "tests = ['fp32', 'p2p']");
  write("fleet.toml", nodes("gpu1", 2) + fault("gpu1", "low_clock", "gpu = 1\nloss = 0.08"));
  const Process job = start(sabotage("slow_start") +
                            " exec ./copy run --simulate fleet.toml --suite suite.toml --format json");
  ASSERT_TRUE(eventually([&] { return processes({"__child"}).size() == 2; }));
  ASSERT_EQ(run("cp /bin/false new && mv new copy && touch now").status, 0);
  const Outcome outcome = finish(job);
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(findings(outcome.json()),
              ElementsAre("gpu1/0:incomplete", "gpu1/1:incomplete", "gpu1/1:low_clock"));
  EXPECT_THAT(card(outcome.json())["findings"][0]["message"], HasSubstr("own file was replaced"));
  EXPECT_EQ(result_count(outcome.json()), 2);
}

TEST_F(OwnFailure, AWorkerThatThrowsKeepsWhatItHadMeasured) {
  for (const std::string launcher : {"", "mpirun -np 2"}) {
    run("rm -f now runs.db");
    const Process job =
        start_run(nodes("gpu0", 1) + stopping_fleet(),
                  "exec " + launcher + " env LD_PRELOAD=" FLEETPEAK_SABOTEUR " SABOTAGE=worker fleetpeak");
    ASSERT_TRUE(has_stored(3 * 18 - 1));
    write("now", "");
    const Outcome outcome = finish(job);
    EXPECT_EQ(outcome.status, 3) << outcome.err;
    std::vector<std::string> expected{"run:incomplete", "gpu1:incomplete", "gpu1/0:incomplete"};
    if (launcher.empty()) expected.insert(expected.begin() + 1, "gpu0:incomplete");
    EXPECT_EQ(findings(outcome.json()), expected);
    EXPECT_THAT(outcome.json()["findings"][0]["message"],
                HasSubstr(launcher.empty() ? "in rank 0: map::at" : "in rank 1: map::at"));
    EXPECT_EQ(result_count(outcome.json()), 3 * 18 - 1);
  }
}

TEST_F(OwnFailure, AWorkerThatThrowsOrIsStoppedWhileItsPartnerWaitsIsNoDeadLink) {
  // The other ranks really exchange data, at whatever speed the host's load leaves them. A dead link is a
  // finding under any policy.
  write("any_speed.toml",
        "[[override]]\ntest = 'network'\nwarn = 1\nfail = 1\nlatency_warn = 1e6\nlatency_fail = 1e6");
  write("rank.sh",
        "export FLEETPEAK_HOST=n$OMPI_COMM_WORLD_RANK\n"
        "[ $FLEETPEAK_HOST = n3 ] && export LD_PRELOAD=" FLEETPEAK_SABOTEUR
        " SABOTAGE=$1\n"
        "exec fleetpeak run --only network --policy any_speed.toml --timeout 16 --format json");
  for (const auto& [mode, cause] :
       {std::pair("exchange", "map::at"), std::pair("exchange_signal", "interrupted")}) {
    const Outcome outcome =
        run(fmt::format("mpirun --mca orte_allowed_exit_without_sync 1 -np 4 bash rank.sh {}", mode));
    EXPECT_EQ(outcome.status, 3) << mode << outcome.err;
    EXPECT_THAT(findings(outcome.json()), ::testing::Each(::testing::EndsWith(":incomplete"))) << outcome.out;
    EXPECT_THAT(outcome.json()["nodes"][3]["findings"][0]["message"], HasSubstr(cause));
    EXPECT_TRUE(outcome.json()["nodes"][2]["network"]["exchanges"][0].contains("trouble"));
    EXPECT_EQ(findings(run("fleetpeak report --policy any_speed.toml --format json").json()),
              findings(outcome.json()));
  }
}

TEST_F(OwnFailure, ASuspectIsStillMeasuredAgainAfterAChildHasThrown) {
  const Json report =
      simulate(stopping_fleet() + fault("gpu1", "low_clock", "gpu = 0"), "", sabotage("throw")).json();
  EXPECT_THAT(findings(report), ElementsAre("gpu1/0:low_clock", "gpu1/0:incomplete"));
  EXPECT_EQ(card(report)["verdict"], "fail");
  EXPECT_THAT(card(report).dump(), HasSubstr("other_readings"));
}

TEST_F(OwnFailure, ABusErrorOfAProgramWhoseFileHasGoneIsNoLostCard) {
  ASSERT_EQ(run("cp \"$(command -v fleetpeak)\" copy").status, 0);
  const Process job = start_run(stopping_fleet(), "ulimit -c 0; exec ./copy");
  ASSERT_TRUE(has_stored(2 * 18 - 1));
  ASSERT_EQ(run("rm copy").status, 0);
  for (const pid_t child : processes({"__child"})) kill(child, SIGBUS);
  const Json report = finish(job).json();
  EXPECT_THAT(findings(report), ElementsAre("gpu1/0:incomplete"));
  EXPECT_THAT(card(report)["findings"][0]["message"], HasSubstr("after its file was replaced or removed"));
}

TEST_F(OwnFailure, AJudgeThatThrowsLeavesAnIncompleteRunThatReportCanJudge) {
  write("fleet.toml", nodes("gpu1", 2));
  const Process job =
      start(sabotage("judge") + " exec fleetpeak run --simulate fleet.toml --format json --suite none.toml");
  EXPECT_EQ(finish(job).status, 2) << "bad input is still that";
  const Process judged = start_run(stopping_fleet(), sabotage("judge") + " exec fleetpeak");
  ASSERT_TRUE(has_stored(2 * 18 - 1));
  write("now", "");
  const Outcome outcome = finish(judged);
  EXPECT_EQ(outcome.status, 3) << outcome.err;
  EXPECT_THAT(findings(outcome.json()), ElementsAre("run:incomplete"));
  EXPECT_THAT(outcome.json()["findings"][0]["message"], HasSubstr("fleetpeak itself failed: map::at"));
  EXPECT_TRUE(has_stored(2 * 18 - 1));
}

TEST_F(OwnFailure, AJudgeThatThrowsBeforeTheRepeatsLeavesTheRunIncompleteAndTheSoundCardAlone) {
  const Process job = start_run(stopping_fleet(), sabotage("judge_once") + " exec fleetpeak");
  ASSERT_TRUE(has_stored(2 * 18 - 1));
  write("now", "");
  const Json report = finish(job).json();
  EXPECT_THAT(findings(report), ElementsAre("run:incomplete", "gpu1/0:gpu_hang"));
  EXPECT_THAT(report["findings"][0]["message"], HasSubstr("while choosing tests to repeat: map::at"));
}

}  // namespace
}  // namespace fleetpeak::testing
