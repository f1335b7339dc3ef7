// The tests of a plan or a run, by scope and kind.
#pragma once

#include <algorithm>

#include "catalog/tests.h"
#include "proto/messages.h"

namespace fleetpeak {

using PlannedTests = google::protobuf::RepeatedPtrField<pb::Test>;

inline pb::Test planned(const TestInfo& info, double seconds) {
  pb::Test test;
  test.set_name(info.name);
  test.set_seconds(seconds);
  if (info.scope != Scope::card && info.kind != TestKind::exchange)
    test.set_scope(info.scope == Scope::node ? pb::Test::NODE : pb::Test::GROUP);
  return test;
}

inline const std::string& inspection_test() {
  static const std::string& name = test_of_kind(TestKind::inspection);
  return name;
}
inline bool is_inspection(const std::string& test) { return test == inspection_test(); }
/// An inspection has shown it, alone or beside other tests.
inline bool is_from_inspection(const pb::Finding& finding) {
  return std::ranges::any_of(finding.tests(), is_inspection);
}

inline bool is_on_nccl(const std::string& test) { return is_kind(test, TestKind::collective); }

inline bool is_from_nccl(const pb::Finding& finding) {
  return std::ranges::any_of(finding.tests(), is_on_nccl);
}

/// Children of the node run it, and its outcomes are in `Node.results` and `Node.skipped`.
inline bool gives_node_results(const pb::Test& test) {
  return test.scope() != pb::Test::SCOPE_UNSPECIFIED && !is_inspection(test.name());
}

inline bool is_of_cards(const pb::Test& test) {
  return test.scope() == pb::Test::SCOPE_UNSPECIFIED && !is_kind(test.name(), TestKind::exchange);
}

/// It loads nodes or groups. Those tests come after the cards', in rounds.
inline bool is_of_rounds(const pb::Test& test) { return !is_of_cards(test) && !is_inspection(test.name()); }

/// Also true of a CSV file with rows of cards, whose run lists no tests.
inline bool tests_cards(const PlannedTests& tests) {
  return tests.empty() || std::ranges::any_of(tests, is_of_cards);
}
inline bool has_rounds(const PlannedTests& tests) { return std::ranges::any_of(tests, is_of_rounds); }
inline bool loads_nothing(const PlannedTests& tests) { return !tests_cards(tests) && !has_rounds(tests); }

/// How long an assigned test is to last. One that has no length anywhere makes its least number of launches.
inline double seconds_of(const std::string& test, const pb::Assignment& assignment, const pb::Plan& plan) {
  for (const PlannedTests* tests : {&assignment.lengths(), &plan.tests()}) {
    if (const auto found = std::ranges::find(*tests, test, &pb::Test::name); found != tests->end())
      return found->seconds();
  }
  return 0;
}

/// 0 for a test that is not among them.
inline double planned_seconds(const PlannedTests& tests, const std::string& name) {
  const auto found = std::ranges::find(tests, name, &pb::Test::name);
  return found == tests.end() ? 0 : found->seconds();
}

/// A shorter load ends before the power cap and the heat have set in.
inline constexpr double lasting_seconds = 0.1;

/// Whether the figures of one test, run for these two lengths, can be compared.
inline bool are_like_lengths(const std::string& test, double one, double other) {
  const auto [shorter, longer] = std::minmax(one, other);
  return longer < lasting_seconds || longer <= 2 * shorter ||
         !(is_kind(test, TestKind::pipe) || is_kind(test, TestKind::application));
}

inline bool has_kind(const PlannedTests& tests, TestKind kind) {
  return std::ranges::any_of(tests, [&](const pb::Test& test) { return is_kind(test.name(), kind); });
}

/// The run lists the cards and gives each a verdict, by its inspection alone.
inline bool only_inspects_cards(const PlannedTests& tests) {
  return !tests_cards(tests) &&
         (has_kind(tests, TestKind::inspection) || has_kind(tests, TestKind::collective));
}
inline bool lists_cards(const PlannedTests& tests) {
  return tests_cards(tests) || only_inspects_cards(tests);
}

}  // namespace fleetpeak
