#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "worker/inspect/first_look.h"
#include "worker/inspect/site_checks.h"
#include "worker/simulator/fleet.h"

namespace fleetpeak::worker {

/// Inspects a rank's nodes through one run: before the load, and again after each part of it.
class Inspector {
 public:
  using Sink = std::function<void(const std::string& host, pb::Inspection)>;

  /// With no `look`, the nodes are those of the simulated fleet. Nothing is read after the deadline.
  Inspector(const pb::Plan& plan, int rank, Clock::time_point deadline, const FirstLook* look,
            const std::optional<Fleet>& fleet, const CheckOptions& checks, Sink sink);

  void inspect_first(const std::string& host);
  /// With no card, the test was the node's.
  void note_test(const pb::CardAddress& card, const std::string& test);
  void inspect_again(unsigned stage);

 private:
  void send(const std::string& host, unsigned stage, pb::Inspection inspection);
  void keep_what_changed(pb::Inspection& inspection);

  const pb::Plan& plan_;
  int rank_;
  Clock::time_point deadline_;
  const FirstLook* look_;
  const std::optional<Fleet>& fleet_;
  Sink sink_;
  pb::Inspection checks_;
  std::vector<std::string> hosts_;
  /// By card or port: what was last said of it, but for what always moves.
  std::map<std::string, std::string> said_;
};

}  // namespace fleetpeak::worker
