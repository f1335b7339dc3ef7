// What an inspection must have read for its silence to count as evidence: the `needs` of a target of
// `inspect`. Besides these, a need may name a field of CardState, its Fabric, HostState or Counters.
#pragma once

#include <optional>
#include <string>

#include "proto/messages.h"

namespace fleetpeak::coordinator::need {

/// It answered, and listed a card.
inline constexpr const char* driver = "driver";
/// The card was at work, by a job or by any test.
inline constexpr const char* load = "load";
/// By a job or by a soak.
inline constexpr const char* heat = "heat";
/// Its domain is up.
inline constexpr const char* imex = "imex up";

/// The kernel log, or the record of what it had, as far as it speaks of this device.
std::string events_at(const std::string& bus_id);
/// The card is in the NVLink fabric.
std::string joined_fabric(const std::string& bus_id);
/// It is up at this rate or more, or is not meant to carry jobs.
std::string port(const std::string& name, double gbit_per_s = 0);
/// It exited with 0.
std::string check(const std::string& name);
/// A number among the facts of the node's set-up is at least this.
std::string fact(const std::string& name, double least);

/// It asks for a port, a check or a figure that an operator may have given up.
bool may_be_dropped(const std::string& need);

/// What the run lacks of it, as in "the card was idle". Nothing if the run has it.
std::optional<std::string> lack_of(const std::string& need, const pb::Node& node, const pb::Gpu* gpu);

}  // namespace fleetpeak::coordinator::need
