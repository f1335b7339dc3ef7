// What NCCL would do on a simulated fleet.
#pragma once

#include <map>
#include <string>

#include "proto/messages.h"
#include "worker/simulator/fleet.h"

namespace fleetpeak::worker {

/// Fills in the library, and the ports of the setup's cards.
void add_simulated_rails(const Fleet& fleet, const std::string& host, pb::NcclSetup& setup);

class SimulatedTrial {
 public:
  /// `occasion` seeds the noise.
  SimulatedTrial(const Fleet& fleet, const pb::TrialOrder& order, const std::string& occasion);

  /// No rank ever finishes.
  bool hangs() const { return hangs_; }
  /// `rank` is the first of that node's.
  pb::Trial seen_by(const std::string& host, unsigned rank) const;

 private:
  pb::Trial common_;
  bool hangs_ = false;
  std::map<std::string, pb::NcclPath> paths_;
  /// By host: the card that gives an error of its own.
  std::map<std::string, unsigned> lost_cards_;
};

}  // namespace fleetpeak::worker
