// From a run's measurements and what came before it to its report. Every verdict is given here.
#pragma once

#include <unordered_map>

#include "coordinator/judge/history.h"
#include "coordinator/store/store.h"

namespace fleetpeak::coordinator {

/// What other runs are to this one.
struct Past {
  /// The kernels that they have proven.
  std::set<Proof> proofs;
  /// By host: the bus ids of a node that had more cards.
  std::unordered_map<std::string, std::vector<std::string>> fuller_buses;
  /// By UUID.
  std::unordered_map<std::string, CardPast> cards;
  pb::Report peers;
};

/// Reads what `past` lacks, so that a run that is judged several times reads each card's history once.
void read_past(Store& store, const pb::Report& measured, const Standards& standards, Past& past);

/// The verdicts and the suggestion.
pb::Report assess(pb::Report measured, const Standards& standards, const Past& past = {});
/// Of what the store holds of this run.
pb::Report assess(Store& store, const pb::Run& run, const Standards& standards);

/// Stores the verdicts, and which kernels the run has proven. Unless it is `concluded`, more may be
/// delivered.
void keep_verdicts(Store& store, const pb::Report& report, bool concluded = true);

}  // namespace fleetpeak::coordinator
