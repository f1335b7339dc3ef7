// Whether a group's trial was fast enough: by the table and its line rates, its peers, its past and the
// policy.
#pragma once

#include <optional>

#include "common/statistics.h"
#include "coordinator/judge/trials.h"

namespace fleetpeak::coordinator {

struct TrialSpeed {
  pb::Verdict severity = pb::PASS;
  /// Of its worst operation: the share lost, and a sentence without its full stop.
  double loss = 0;
  std::string what;
  /// Of its first operation. 0 where there is none.
  double expected = 0, of_peers = 0, least = 0;
  pb::Result::Reference reference = pb::Result::NOTHING;
};

/// The trial's nodes are joined by NVLink, or are only one.
bool is_on_nvlink(const GroupTrial& trial);
/// It has the cards for NVLS, and NCCL was neither told to do without nor found it.
bool lacks_nvls(const GroupTrial& trial, const Standards& standards);

class TrialScale {
 public:
  /// All three outlive it.
  TrialScale(const pb::Run& run, std::string test, const std::map<std::string, TrialFamily>& families,
             const Standards& standards);

  TrialSpeed weigh(const GroupTrial& trial) const;
  /// It broke off, was wrong, or was slow.
  bool is_bad(const GroupTrial& trial) const;

 private:
  /// Product, model, ranks, whether it is a part, and operation.
  using Kind = std::tuple<std::string, std::string, unsigned, bool, std::string>;
  static Kind kind_of(const GroupTrial& trial, const pb::Collective& collective);
  void weigh_operation(const GroupTrial& trial, const pb::Collective& collective, TrialSpeed& speed) const;

  const pb::Run& run_;
  std::string test_;
  const Standards& standards_;
  std::map<Kind, Norm> norms_;
};

}  // namespace fleetpeak::coordinator
