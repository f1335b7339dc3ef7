// The trials of whole groups in a test on NCCL, put together from their members' records. The next round is
// planned from them, and the findings are.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "coordinator/judge/standards.h"

namespace fleetpeak::coordinator {

struct GroupTrial {
  std::vector<const pb::Node*> nodes;
  /// In the same order.
  std::vector<const pb::Trial*> records;

  const pb::Trial& any() const { return *records.front(); }
  /// Of the first member that has one; null if none has.
  const pb::Trial* wrong() const;
  const pb::Trial* broken() const;
  /// It broke off for a known cause in one member, or because the run was ending.
  bool is_excused() const;
  /// Null if it broke off.
  const pb::Collective* collective(const std::string& name) const;
  /// Of the first operation. 0 if it broke off.
  double figure() const;
  /// What holds for all members.
  pb::NcclPath path() const;
};

/// Some of its members have exchanged data in pairs, in this test.
bool pairs_have_worked(const GroupTrial& trial, const std::string& test);

/// One node's cards, one clique, or the job.
struct TrialFamily {
  /// Empty for one node's cards.
  std::string name;
  /// By round. Later ones may be without members that were found at fault.
  std::vector<GroupTrial> wholes, parts;

  /// The one whose figure counts. There is at least one.
  const GroupTrial& deciding() const;
};

/// By name, or for one node's cards by host.
std::map<std::string, TrialFamily> trial_families(const pb::Report& report, const std::string& test);

/// The deciding one, and for a member that was not in that, the last that it was in.
std::map<const pb::Node*, const GroupTrial*> trials_of_nodes(
    const std::map<std::string, TrialFamily>& families);

/// Gives each member's result the figure of its group.
void sum_up_trials(pb::Report& report, const std::string& test);

}  // namespace fleetpeak::coordinator
