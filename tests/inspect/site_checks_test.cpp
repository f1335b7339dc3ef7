#include "tests/inspect/machine.h"

namespace fleetpeak::testing {
namespace {

class SiteChecks : public Machine {
 protected:
  void check(const std::string& name, const std::string& body) {
    std::filesystem::create_directory(path("checks"));
    write("checks/" + name, "#!/bin/sh\n" + body + "\n");
    std::filesystem::permissions(path("checks/" + name), std::filesystem::perms::owner_all);
  }
  Outcome checked(const std::string& flags = "") { return live("--suite inspect --checks checks " + flags); }
};

TEST_F(SiteChecks, HaveNagiosStatuses) {
  for (const auto& [body, expected] :
       std::vector<std::pair<std::string, std::string>>{{"exit 0", ""},
                                                        {"exit 1", "warn:site_check"},
                                                        {"exit 2", "fail:site_check"},
                                                        {"echo no IPMI; exit 3", ""},
                                                        {"exit 127", "warn:site_check"},
                                                        {"kill -9 $$", "warn:site_check"},
                                                        {"sleep 100 & yes", "warn:site_check"}}) {
    check("one", body);
    EXPECT_EQ(verdicts_in(checked("--check-timeout 2 --db :memory:").json()), expected) << body;
  }
  EXPECT_TRUE(eventually([&] { return processes().empty(); }));
}

TEST_F(SiteChecks, EachIsADefectThatOnlyItsOwnPassCloses) {
  check("nfs", "printf 'CRITICAL: \\033[31m/home is stale | free=3\\nmore'; exit 2");
  check("disk", "exit 2");
  EXPECT_EQ(checked().status, 1);
  ASSERT_EQ(defects().size(), 2);
  EXPECT_EQ(defects()[1]["message"], "The site's check nfs failed: CRITICAL: [31m/home is stale.");
  check("disk", "exit 0");
  check("nfs", "echo cannot tell; exit 3");
  EXPECT_THAT(checked().out, HasSubstr(R"("what": "the check nfs", "reason": "cannot tell")"));
  EXPECT_EQ(live().status, 0);
  ASSERT_EQ(defects().size(), 1);
  EXPECT_EQ(defects()[0]["check"], "nfs");
  run("fleetpeak accept " + defects()[0]["id"].get<std::string>());
  live();
  EXPECT_THAT(defects(), IsEmpty());
}

TEST_F(SiteChecks, OnlyWhatIsMeantAndSafeRunsAndWithoutTheToken) {
  check("old.disabled", "exit 2");
  check("open", "exit 2");
  std::filesystem::permissions(path("checks/open"), std::filesystem::perms::all);
  write("checks/README", "words");
  check("token", "test -z \"$FLEETPEAK_TOKEN\" || exit 2");
  write("fleet.toml", nodes("n1", 1));
  const Outcome outcome = run("FLEETPEAK_TOKEN=secret fleetpeak run --simulate fleet.toml --checks checks");
  EXPECT_EQ(outcome.status, 0) << outcome.out;
  EXPECT_THAT(outcome.out, HasSubstr("the check open: any user may write"));
  EXPECT_THAT(outcome.out, HasSubstr("the check README: it is not executable"));
  EXPECT_EQ(run("fleetpeak run --suite inspect --checks typo").status, 2);
}

TEST_F(SiteChecks, AnInterruptEndsThemAndBlamesNone) {
  check("slow", "echo >" + path("started") + "; sleep 200");
  write("fleet.toml", nodes("n1", 1));
  const Outcome outcome =
      run("fleetpeak run --simulate fleet.toml --suite inspect --checks checks --check-timeout 200 --format "
          "json & "
          "until [ -e started ]; do sleep 0.05; done; kill $!; wait $!");
  EXPECT_THAT(outcome.out, Not(HasSubstr("site_check")));
  EXPECT_TRUE(eventually([&] { return processes().empty(); }));
}

TEST_F(SiteChecks, RunOnceOnANodeWithSeveralRanks) {
  check("count", "echo >>" + path("count"));
  EXPECT_EQ(simulate(nodes("n1", 4), "--checks checks", "mpirun -np 2").status, 0);
  EXPECT_EQ(read("count"), "\n");
}

}  // namespace
}  // namespace fleetpeak::testing
