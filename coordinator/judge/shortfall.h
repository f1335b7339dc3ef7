// Holds one result to its three references, and says which factor of its speed fell short.
#pragma once

#include <array>
#include <vector>

#include "coordinator/judge/peers.h"
#include "coordinator/judge/witness.h"

namespace fleetpeak::coordinator {

enum class Reference { table, own_clock, cap_floor, peers, leaders, history, own_factors };
enum class Factor { rate, clock, other };

/// What a healthy card would have done, by one reference.
struct Expectation {
  Reference reference = Reference::table;
  double speed = 0;
  std::optional<double> rate;
  std::optional<double> clock_mhz;
  /// Absent where the test's own thresholds apply.
  std::optional<Allowance> allowance;
  /// Smaller gaps are within the reference's own spread.
  double least_gap = 0;
  double least_rate_gap = 0;
  /// The worst verdict that this reference is sure enough to give, by factor.
  pb::Verdict rate_at_worst = pb::FAIL;
  pb::Verdict clock_at_worst = pb::FAIL;
  pb::Verdict other_at_worst = pb::FAIL;
  /// The kernel is unproven on this architecture, and no card has shown that it can reach the table.
  bool kernel_in_doubt = false;
};

/// Nothing where the table has no figure for this result.
std::optional<Expectation> by_table(const Card& card, const pb::Result& result, const Peers& peers);
using Expectations = std::array<std::optional<Expectation>, 7>;
Expectations expectations_of(const Card& card, const pb::Result& result, const Peers& peers);

struct Shortfall {
  const pb::Result* result = nullptr;
  Expectation expected;
  Factor factor = Factor::other;
  double loss = 0;
  pb::Verdict severity = pb::PASS;
  /// Where the kernel is in doubt.
  std::optional<SecondWitness> witness;
  /// It only warns, since the figure is another tool's.
  bool foreign_kernel = false;
  /// The loss from which this reference warns.
  double allowed = 0;
};

/// For a result that is not excluded.
std::vector<Shortfall> find_shortfalls(const Card& card, const pb::Result& result, const Peers& peers);

}  // namespace fleetpeak::coordinator
