// Losses that came with a new driver or VBIOS. Where many nodes lose alike, the change is at fault and no
// card.
#pragma once

#include <functional>
#include <span>

#include "coordinator/judge/card.h"

namespace fleetpeak::coordinator {

/// How much more than the others a card may have lost, and still be like them.
inline constexpr double like_loss = 0.07;

/// No flag, counter or single SM points at the hardware.
bool may_be_of_software(pb::Code code);

/// A card with this driver and VBIOS has had the change.
bool has_had(const std::string& change, const std::string& driver, const std::string& vbios);

/// Of one node's cards: measures their losses from the figures that have been accepted, and marks those that
/// all of them have had since a change.
void check_changes(std::span<const Card> node);

/// A marked finding, or a defect that came of one.
struct ChangeLoss {
  std::string host, model;
  pb::Code code = pb::CODE_UNSPECIFIED;
  double loss = 0;
};
/// Of the losses that came with one change: the places of those that the change explains. `nodes_changed`
/// counts a model's nodes that have had it, with a loss or without.
std::vector<std::size_t> explained_by_change(
    const std::vector<ChangeLoss>& losses,
    const std::function<std::size_t(const std::string&)>& nodes_changed);

/// The one finding, with its `hosts` in order.
pb::Finding change_finding(const std::string& change, std::vector<std::string> hosts,
                           const std::vector<std::string>& tests, double loss, pb::Verdict severity);

/// Gives the run a finding for each change that explains its cards' losses. Theirs then only warn.
void blame_changes(pb::Report& report);

/// What to do about a change that has this defect, without a full stop.
std::string step_for_change(const std::string& id);

}  // namespace fleetpeak::coordinator
