#pragma once

#include <string>
#include <unordered_map>

#include "proto/coordinator.pb.h"
#include "proto/messages.h"

namespace fleetpeak::coordinator {

/// Puts a run's updates together, as the judge takes them. What comes twice counts once.
class Measurements {
 public:
  explicit Measurements(const pb::Run& run) { *report_.mutable_run() = run; }

  /// Its cards and nodes must be in it or in an earlier one.
  void add(pb::Update update);
  pb::Report take() && { return std::move(report_); }

 private:
  void add_inventory(pb::Node& inventory);

  pb::Report report_;
  std::unordered_map<std::string, pb::Node*> nodes_;
  std::unordered_map<std::string, pb::Gpu*> cards_;
};

/// Takes those of the outcomes that the owner lacks, and says whether there were any.
bool take_outcomes(pb::Outcomes& outcomes, pb::Node& node);

/// A repeated call can arrive after a later one, and must not undo it.
bool is_later(const pb::Node& inventory, const pb::Node& node);

/// Gives the node what a later inventory says of it, and leaves it its cards and what it has measured.
void renew_inventory(pb::Node& node, pb::Node inventory);

}  // namespace fleetpeak::coordinator
