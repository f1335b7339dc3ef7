// The course of a run's tests on NCCL: who takes part in each, its rounds, and its results.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "coordinator/job/narrowing.h"

namespace fleetpeak::coordinator {

/// It neither waits nor locks.
class NcclRounds {
 public:
  /// `judged` has all that came before the first of these tests. The standards outlive it.
  NcclRounds(const pb::Report& judged, const Standards& standards);

  bool is_under_way() const { return book_.has_value(); }
  void begin(const pb::Test& test, const pb::Report& inventory, const Matchmaker::IsLive& is_live);

  /// Each with all of its members. Empty when the test is over.
  std::vector<pb::TrialOrder> next_round(const Matchmaker::IsLive& is_live);
  void take(pb::TrialPart part);
  pb::Introductions introduce(const pb::Introductions& told);
  bool awaits_records() const { return book_ && book_->awaits_records(); }

  /// Each node's result or skip, by what has arrived.
  std::vector<pb::Outcomes> finish();

 private:
  void note_failures(const pb::Report& judged);
  std::optional<pb::Skip> reason_to_leave_out(const pb::Node& node, const std::string& usual_version) const;

  const Standards& standards_;
  /// By host, why it is left out of all further tests; and of `nccl_job` alone, since pairs and NVLink bear
  /// with a fault of the network.
  std::map<std::string, std::string> failed_, unfit_for_job_;
  Narrowing::Known known_;
  pb::Test test_;
  std::vector<pb::Outcomes> skips_;
  std::optional<TrialBook> book_;
  std::optional<Narrowing> narrowing_;
};

}  // namespace fleetpeak::coordinator
