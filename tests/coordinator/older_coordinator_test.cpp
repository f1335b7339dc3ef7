// tests/releases/against.sh tries the same on a real older coordinator.
#include "coordinator/client/inspections.h"
#include "coordinator/import/measured.h"
#include "tests/coordinator/judge/builders.h"

namespace fleetpeak::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

pb::Result sparse_at(double mhz) { return with(on_sms("tensor_bf16_sparse", mhz, 8120), "kernel: 'wgmma'"); }

pb::Update sent_apart(const std::string& uuid) {
  const pb::Run run = with(pb::Run(),
                           "id: 'r1' tests [{name: 'tensor_fp4'}, {name: 'tensor_bf16_sparse'},"
                           "{name: 'tensor_fp4_sparse'}, {name: 'screen'}]");
  pb::Update update;
  (*update.add_inventory()->add_gpus() = h100({})).set_uuid(uuid);
  pb::Outcomes& outcomes = *update.add_outcomes();
  outcomes.set_uuid(uuid);
  *outcomes.add_results() = with(fp32(), "kernel: 'ffma'");
  *outcomes.add_results() = sparse_at(1700);
  *outcomes.add_results() = with(reading("screen", 5, "TOP"), "kernel: 'vote' screening {}");
  coordinator::set_newer_tests_apart(run, standards_with(), update);
  return update;
}

std::vector<std::string> kernels_and_skips(const pb::Update& update) {
  std::vector<std::string> names;
  for (const pb::Outcomes& outcomes : update.outcomes()) {
    for (const pb::Result& result : outcomes.results()) names.push_back(result.kernel());
    for (const pb::Skip& skip : outcomes.skipped())
      names.push_back(skip.test() + " " + pb::Skip::Cause_Name(skip.cause()));
  }
  return names;
}

TEST(OlderCoordinator, GetsNoResultThatItWouldMisjudgeOrMiss) {
  EXPECT_THAT(kernels_and_skips(sent_apart("GPU-a")),
              ElementsAre("ffma", "wgmma@r1 GPU-a", "vote@r1 GPU-a", "tensor_fp4_sparse NO_KERNEL"));
}

TEST(OlderCoordinator, ALaterOneDropsTheMarks) {
  EXPECT_THAT(kernels_and_skips(coordinator::measurements_in(sent_apart("GPU-a"))),
              ElementsAre("ffma", "wgmma", "vote"));
}

TEST(OlderCoordinator, TheJobJudgesTheSparseTestsInItsPlace) {
  const pb::Report local = judged(alone(sparse_at(900)));
  ASSERT_FALSE(coordinator::has_unjudged_tests(local));
  pb::Report answer = alone(with(sparse_at(900), "kernel: 'wgmma@r1 GPU-a'"));
  ASSERT_TRUE(coordinator::has_unjudged_tests(answer));
  ASSERT_THAT(answer.nodes(0).gpus(0).findings(), IsEmpty());
  coordinator::add_findings_of_unjudged_tests(local, answer);
  EXPECT_EQ(answer.verdict(), pb::FAIL);
}

}  // namespace
}  // namespace fleetpeak::testing
