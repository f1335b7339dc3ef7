// A test that is known can be run and simulated.
#include "catalog/tests.h"

#include <gmock/gmock.h>

#include <set>

#include "catalog/planned.h"
#include "kernels/catalog/catalog.h"
#include "worker/child/node_tests.h"
#include "worker/simulator/card_tests.h"

namespace fleetpeak {
namespace {

TEST(KnownTests, EachOfACardHasARunnerOfItsKindAndASimulation) {
  for (const TestInfo& test : known_tests()) {
    if (test.scope != Scope::card) continue;
    EXPECT_NE(worker::find_simulated_test(test.name), nullptr) << test.name << " has no simulation";
    std::vector<kernels::Kernel> on_any_chip;
    for (const int cc : {60, 70, 75, 80, 89, 90, 100, 120, kernels::future_cc})
      std::ranges::move(kernels::find_kernels(test.name, cc), std::back_inserter(on_any_chip));
    EXPECT_FALSE(on_any_chip.empty()) << test.name << " has no kernel";
#ifdef FLEETPEAK_HAS_KERNELS
    for (const kernels::Kernel& kernel : on_any_chip) {
      EXPECT_TRUE(std::visit([](auto* runner) { return runner != nullptr; }, kernel.runner)) << test.name;
      EXPECT_EQ(std::holds_alternative<kernels::PairRunner*>(kernel.runner), test.kind == TestKind::gpu_link)
          << test.name;
    }
#endif
  }
}

TEST(KnownTests, EachOfANodeOrAGroupHasARunnerAndASimulation) {
  std::vector<std::string> expected;
  for (const TestInfo& test : known_tests()) {
    // A node has room for the exchanges of one test, which the worker plays itself, as it does the
    // inspection and the trials on NCCL.
    if (test.scope != Scope::card && !is_inspection(test.name) && !is_on_nccl(test.name) &&
        test.name != test_of_kind(TestKind::exchange))
      expected.push_back(test.name);
  }
  std::vector<std::string> served;
  for (const worker::NodeTest& test : worker::node_tests()) {
    if (test.run != nullptr && test.simulate) served.push_back(test.name);
  }
  EXPECT_THAT(served, ::testing::UnorderedElementsAreArray(expected));
  EXPECT_EQ(std::ranges::count(known_tests(), TestKind::exchange, &TestInfo::kind), 1);
}

TEST(KnownTests, HaveNamesOfTheirOwn) {
  std::set<std::string> names;
  for (const TestInfo& test : known_tests()) EXPECT_TRUE(names.insert(test.name).second) << test.name;
}

}  // namespace
}  // namespace fleetpeak
