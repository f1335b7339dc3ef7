// The vendor's library as a second witness, where a kernel of ours is unproven and slow on every card.
#pragma once

#include "coordinator/judge/card.h"

namespace fleetpeak::coordinator {

struct SecondWitness {
  enum class Says { nothing, sound, unclear, short_too };
  Says says = Says::nothing;
  /// Empty where the library has no product on this pipe.
  std::string test;
  /// Null where it has given no reading that counts.
  const pb::Result* reading = nullptr;
  double healthy = 0;
  /// A sparse test can have no witness, and the card has a reading of the dense pipe to be judged by.
  bool leaves_it_to_dense_test = false;

  /// The worst verdict that the shortfall can have.
  pb::Verdict at_worst() const;
  /// A sentence for the finding, with a space before it.
  std::string text() const;
};

/// The test in which the library drives this result's pipe. Null where there is none.
const TestInfo* witness_test(const pb::Result& result);

/// `loss` is what our kernel lost in `result`.
SecondWitness hear_witness(const Card& card, const pb::Result& result, double loss);

}  // namespace fleetpeak::coordinator
