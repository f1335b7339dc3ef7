// What the driver of a simulated node would list.
#pragma once

#include <optional>
#include <string>

#include "worker/simulator/dice.h"
#include "worker/simulator/fleet.h"

namespace fleetpeak::worker {

/// The place of one card, or of one MIG slice, in the fleet.
struct Slot {
  const NodeKind& kind;
  const SimulatedHost& host;
  int number;
  /// Fixes the card's identity and traits.
  Dice dice;
  /// Null for a whole card.
  const Slice* slice = nullptr;

  unsigned sms() const { return slice != nullptr ? slice->sms : kind.card.sms(); }
  double memory_share() const { return slice != nullptr ? slice->memory_share : 1; }
  /// The one that a fault of a single SM is in.
  int weak_sm() const { return static_cast<int>(dice.of("weak SM").bits() % sms()); }
  int nvlinks_up() const;

  /// A fault of the host is in this card, and shows in the test.
  bool touches(const Fault& fault, const std::string& test) const;
  /// The card's fault of this kind, if it has one, and if that touches the test.
  const Fault* fault(pb::Code code, const std::string& test = {}) const;
};

Slot numbered_slot(const Fleet& fleet, const std::string& name, int number);
Slot slot_of(const Fleet& fleet, const pb::CardAddress& address);

std::string bus_id_of(const Slot& slot);
/// Of the whole card.
std::string uuid_of(const Slot& slot);

/// Nothing for a node that never reports. `visible_devices` is CUDA_VISIBLE_DEVICES; it counts only if it
/// names a simulated card, since otherwise it is about the real ones.
std::optional<pb::Node> simulated_inventory(const Fleet& fleet, const std::string& host,
                                            const std::string& visible_devices);

}  // namespace fleetpeak::worker
