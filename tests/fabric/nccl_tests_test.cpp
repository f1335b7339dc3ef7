// `judge` on logs of nccl-tests.
#include <random>

#include "tests/fabric/fleets.h"
#include "tests/inspect/machine.h"

namespace fleetpeak::testing {
namespace {

std::string all_reduce_log(const std::string& host, double bus_gb_per_s, int wrong = 0) {
  std::string text = "# nThread 1 nGpus 8 minBytes 8 maxBytes 8589934592 step: 2(factor) validation: 1\n";
  for (int rank = 0; rank < 8; ++rank)
    text += fmt::format("#  Rank  {0} Group  0 Pid 70 on {1} device  {0} [0x1{0}] NVIDIA H100 80GB HBM3\n",
                        rank, host);
  return text + fmt::format(
                    "#  size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n"
                    "  8 2 float sum -1 31.5 0.00 0.00 0 30.1 0.00 0.00 0\n"
                    "  8589934592 2147483648 float sum -1 31000 {0:.2f} {1:.2f} 0 31000 {0:.2f} {1:.2f} {2}\n"
                    "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 100\n",
                    bus_gb_per_s / 1.75, bus_gb_per_s, wrong);
}

class NcclTestsLogs : public Program {
 protected:
  Outcome judge(const std::string& text) {
    write("a.log", text);
    return run("fleetpeak judge a.log --format json");
  }
};

TEST_F(NcclTestsLogs, RecordedOnesGiveTheirFiguresAndRaiseNoAlarm) {
  if (!std::filesystem::exists(recordings)) GTEST_SKIP() << "no " << recordings;
  for (const auto& [file, test, operation, value, verdict] :
       std::vector<std::tuple<const char*, const char*, const char*, double, const char*>>{
           {"a100-allreduce-old-error-column.log", "nccl_node", "all_reduce", 235.26, "pass"},
           {"a100-alltoall-old.log", "nccl_node", "all_to_all", 224.31, "pass"},
           {"gh200-2node-v2.18.2.log", "nccl_job", "all_reduce", 22.86, "warn"}}) {
    const Json report =
        run(fmt::format("fleetpeak judge {}nccl-tests/{} --format json", recordings, file)).json();
    EXPECT_EQ(report["verdict"], verdict) << file << all_messages(report);
    EXPECT_EQ(nccl_result(report, 0, test)["value"], value);
    EXPECT_EQ(nccl_result(report, 0, test)["trials"][0]["collectives"][0]["name"], operation);
  }
}

TEST_F(NcclTestsLogs, AreHeldToTheTableToEachOtherAndToTheirCheck) {
  const Json sound = judge(all_reduce_log("n1", 478)).json();
  EXPECT_EQ(sound["verdict"], "pass");
  EXPECT_EQ(nccl_result(sound, 0, "nccl_node")["latency_us"], 31.5);
  EXPECT_THAT(accusations(judge(all_reduce_log("n1", 200)).json()), ElementsAre("n1 fail slow_gpu_link"));
  EXPECT_THAT(accusations(judge(all_reduce_log("n1", 478, 2)).json()), ElementsAre("n1 fail wrong_result"));
  EXPECT_THAT(accusations(judge(all_reduce_log("n1", 478) + all_reduce_log("n2", 360) +
                                all_reduce_log("n3", 480) + all_reduce_log("n4", 476))
                              .json()),
              ElementsAre("n2 fail slow_gpu_link"));
  const std::string own = all_reduce_log("n1", 2);
  write("own.log", own + own + own);
  EXPECT_EQ(
      run("sed -i 's/H100 80GB HBM3/L4/' own.log; fleetpeak judge own.log --format json").json()["verdict"],
      "warn");
  // A good run does not make up for a bad one.
  EXPECT_EQ(judge(all_reduce_log("n1", 200) + all_reduce_log("n1", 478)).status, 1);
}

TEST_F(NcclTestsLogs, LabelsAndLineEndsChangeNothing) {
  const Json clean = judge(all_reduce_log("n1", 200)).json()["nodes"];
  for (const char* edit : {"s/^/[1,0]<stdout>:/", "s/^/ 0: /", "s/$/\\r/", "s/ float/\u00a0float/",
                           "1i Job 7 starts", "3a n1:70:70 [0] NCCL INFO x"})
    EXPECT_EQ(
        run(fmt::format("sed '{}' a.log > b.log; fleetpeak judge b.log --format json", edit)).json()["nodes"],
        clean)
        << edit;
}

TEST_F(NcclTestsLogs, NoneThatIsCutShortPasses) {
  const std::string whole = all_reduce_log("n1", 478);
  std::mt19937 random(2);
  for (int trial = 0; trial < 25; ++trial) {
    const Outcome outcome = judge(whole.substr(0, 1 + random() % whole.find("Avg bus")));
    EXPECT_THAT(outcome.status, ::testing::AnyOf(2, 3)) << read("a.log");
    if (outcome.status == 2) {
      EXPECT_THAT(outcome.err, HasSubstr("a.log"));
    }
  }
}

}  // namespace
}  // namespace fleetpeak::testing
