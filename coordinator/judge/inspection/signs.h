// What the rules of `inspect` share: a node in its setting, and the means to report a sign of trouble.
#pragma once

#include <string>
#include <vector>

#include "coordinator/judge/card.h"
#include "coordinator/judge/inspection/needs.h"
#include "coordinator/judge/inspection/setup.h"

namespace fleetpeak::coordinator {

struct Inspected {
  const pb::Run& run;
  pb::Node& node;
  const Survey& survey;
  const LikeSetups& like;
  const Standards& standards;
  Limits limits;

  std::optional<LikeSetups::Usual> usual(const std::string& name) const {
    return like.usual(setup_kind(node), name);
  }
  /// Its switches' manager, and its links to them, may still be starting.
  bool has_just_booted() const;
  /// Null where the host has none for it.
  const pb::PciPath* path_of(const std::string& bus_id) const;
};

struct Sign {
  pb::Code code = pb::CODE_UNSPECIFIED;
  pb::Verdict severity = pb::WARN;
  std::string message, action;
  /// What a retest must read; see needs.h.
  std::vector<std::string> needs;
  /// A test that the retest must pass besides.
  std::string test;
  bool needs_clear = false;
  /// Of a node's sign: which of its ports or checks it is about.
  std::string port, check;
};

/// A card has one finding of each code, and a node one for each code and port or check. Its gravest sign
/// comes first, and notes give way to the rest.
void report_sign(const Sign& sign, pb::Gpu& gpu);
void report_sign(const Sign& sign, pb::Node& node);

/// "in 5 min".
std::string within(const Rise& rise);

// card_state_rules.cpp and link_state_rules.cpp.
void check_card_state(const Card& card, const CardSurvey& seen);
void check_link_state(const Inspected& of, const Card& card, const CardSurvey& seen);
void check_switch_fabric(const Inspected& of);
// event_rules.cpp, port_state_rules.cpp and host_rules.cpp.
void check_events(const Inspected& of);
void check_port_states(const Inspected& of);
void check_host(const Inspected& of);
void check_site_checks(const Inspected& of);

}  // namespace fleetpeak::coordinator
