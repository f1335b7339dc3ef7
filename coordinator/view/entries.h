// The fleet view: each card's and node's latest verdict, with the failures that still stand.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "proto/messages.h"

namespace fleetpeak::coordinator {

/// No test can clear such a failure.
bool needs_operator(const pb::Finding& finding);

/// What is known of a card after a judged run that ended at `reported_at`, in seconds since 1970.
/// A failure stands until each test that showed it has passed, run for at least as long. A wrong answer or a
/// memory error stands until it is cleared. A run that arrives late adds its failures and clears nothing.
pb::Gpu card_entry(const std::optional<pb::Gpu>& before, const pb::Run& run, const pb::Gpu& judged,
                   double reported_at);

/// The same for a node, without its cards. A missing card stands until the node has as many again, and a
/// failure of its links or of a test of its own until that test passes.
pb::Node node_entry(const std::optional<pb::Node>& before, const pb::Run& run, const pb::Node& judged,
                    double reported_at);

/// A card that the node once had, and that this report of the node shows to be gone or replaced.
bool has_left(const pb::Gpu& card, const pb::Node& judged);

/// Takes the failures off a card or a node, and gives their codes.
std::vector<std::string> clear_failures(pb::Gpu& card);
std::vector<std::string> clear_failures(pb::Node& node);

/// Gives a node of the view and its cards their ages and verdicts. What is too old is stale.
void age_entry(pb::Node& node, double now, double stale_hours);

}  // namespace fleetpeak::coordinator
