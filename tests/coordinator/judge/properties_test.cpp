#include <algorithm>
#include <functional>
#include <random>
#include <set>

#include "tests/coordinator/judge/builders.h"

namespace fleetpeak::testing {
namespace {

constexpr unsigned seeds = 20;

/// Five nodes of three cards, in which each reading is slow with the chance `faulty`.
pb::Report random_fleet(std::mt19937& random, double faulty) {
  const auto share = [&] {
    const bool slow = std::bernoulli_distribution(faulty)(random);
    return std::uniform_real_distribution(slow ? 0.75 : 0.99, 1.0)(random);
  };
  std::vector<pb::Node> nodes(5);
  for (pb::Node& node : nodes) {
    std::vector<pb::Gpu> gpus(3);
    for (pb::Gpu& gpu : gpus)
      gpu = h100({fp32(1980 * share()), dram(3150 * share()), h2d(55 * share()), int64(10 * share()),
                  again(int64(10 * share()))});
    node = node_of(gpus);
    *node.add_results() = reading("made_up", 100 * share());
  }
  return report_of(nodes, "tests { name: 'fp32' } tests { name: 'made_up' scope: NODE }");
}

std::map<std::string, pb::Verdict> verdicts_by_place(const pb::Report& report) {
  std::map<std::string, pb::Verdict> verdicts{{"run", report.verdict()}};
  for (const pb::Node& node : report.nodes()) {
    verdicts[node.host()] = node.verdict();
    for (const pb::Gpu& gpu : node.gpus()) verdicts[gpu.uuid()] = gpu.verdict();
  }
  return verdicts;
}

TEST(Judging, GivesTheSameVerdictsInAnyOrderOfNodesCardsAndResults) {
  std::set<pb::Verdict> seen;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    std::mt19937 random(seed);
    const auto mix = [&](auto* records) {
      std::shuffle(records->pointer_begin(), records->pointer_end(), random);
    };
    pb::Report measured = random_fleet(random, 0.2);
    const auto verdicts = verdicts_by_place(judged(measured));
    mix(measured.mutable_nodes());
    for (pb::Node& node : *measured.mutable_nodes()) {
      mix(node.mutable_gpus());
      for (pb::Gpu& gpu : *node.mutable_gpus()) mix(gpu.mutable_results());
    }
    EXPECT_EQ(verdicts_by_place(judged(measured)), verdicts) << "seed " << seed;
    for (const auto& [place, verdict] : verdicts) seen.insert(verdict);
  }
  EXPECT_EQ(seen, (std::set{pb::PASS, pb::WARN, pb::FAIL}));
}

// Of a card with no other fault, since a low clock is taken to explain other losses.
TEST(Judging, NeverThinksBetterOfACardForASlowerReading) {
  const std::vector<std::function<pb::Result(double)>> kinds{
      [](double share) { return fp32(1980 * share); }, [](double share) { return fp32(1980, 256 * share); },
      [](double share) { return dram(3150 * share); }, [](double share) { return h2d(55 * share); },
      [](double share) { return int64(10 * share); }};
  for (unsigned seed = 0; seed < seeds; ++seed) {
    std::mt19937 random(seed);
    pb::Report measured = random_fleet(random, 0.1);
    pb::Verdict before = pb::PASS;
    for (int percent = 100; percent > 0; percent -= 3) {
      const pb::Result slowed = kinds[seed % kinds.size()](percent / 100.0);
      *measured.mutable_nodes(0)->mutable_gpus(0)->mutable_results() =
          h100({slowed, slowed.test() == "fp32" ? dram() : fp32()}).results();
      const pb::Verdict verdict = judged(measured).nodes(0).gpus(0).verdict();
      ASSERT_GE(verdict, before) << "seed " << seed << " at " << percent << "%";
      before = verdict;
    }
    EXPECT_EQ(before, pb::FAIL) << "seed " << seed;
  }
}

// Standards remember what they were asked, which must not show.
TEST(Judging, LeavesItsInputAloneAndGivesTheSameReportTwice) {
  for (unsigned seed = 0; seed < 3; ++seed) {
    std::mt19937 random(seed);
    pb::Report measured = random_fleet(random, 0.2);
    const std::string input = measured.DebugString();
    const coordinator::Standards standards(peaks::Table::builtin(), coordinator::Policy::builtin());
    const std::string first = coordinator::judge(measured, standards).DebugString();
    coordinator::judge(alone(with(h100(), "sms: 114 memory_clock_mhz: 1593")), standards);
    EXPECT_EQ(coordinator::judge(measured, standards).DebugString(), first) << "seed " << seed;
    EXPECT_EQ(measured.DebugString(), input) << "seed " << seed;
  }
}

}  // namespace
}  // namespace fleetpeak::testing
