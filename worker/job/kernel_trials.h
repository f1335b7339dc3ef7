// Which unproven kernels have passed on which card in this run. A soak or a screen runs on no other that
// could stick.
#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "proto/child.pb.h"
#include "proto/messages.h"

namespace fleetpeak::worker {

/// Whether the test's kernel waits on barriers of its own, and has never run on such a chip.
bool could_stick(const std::string& test, const pb::CardAddress& card);

class KernelTrials {
 public:
  /// Takes the outcome of a pipe's test, a soak or a screen, whose kernel could stick. One failure is final.
  void note(const pb::CardAddress& card, const pb::Event& outcome);

  /// The pipes' tests that have still to show whether `test`, a soak or a screen, can use their kernels.
  std::vector<std::string> missing_trials(const pb::CardAddress& card, const std::string& test) const;
  /// The kernels that gave right answers, at near their rate.
  std::vector<std::string> passed_kernels(const pb::CardAddress& card) const;
  /// The kernels that gave right answers.
  std::vector<std::string> right_kernels(const pb::CardAddress& card) const;
  /// Why the card does not soak on its chip's own kernel; empty if it does.
  std::string why_passed_over(const pb::CardAddress& card) const;
  /// One of those kernels has hung or crashed on the card, and may have left it in a bad state.
  bool has_stuck(const pb::CardAddress& card) const;

 private:
  struct Trials {
    /// By test: what went wrong, or nothing.
    std::map<std::string, std::string> failures;
    /// By kernel: whether it was right each time.
    std::map<std::string, bool> right;
    bool stuck = false;
  };
  const Trials& trials_of(const pb::CardAddress& card) const;

  std::unordered_map<std::string, Trials> by_uuid_;
};

}  // namespace fleetpeak::worker
