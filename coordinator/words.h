// Numbers and lists as a colleague would write them.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "proto/messages.h"

namespace fleetpeak::coordinator {

inline constexpr const char* look_at_cable =
    "Reseat or replace that port's cable and transceiver, and check the switch's port.";

inline constexpr const char* distrust_card =
    "Drain the node and return the card: its results cannot be trusted.";
inline constexpr const char* ask_maintainers =
    "Check the card with another tool, and send this report to fleetpeak's maintainers.";
/// In a finding's action. All that follows is a command, which reports keep on one line.
inline constexpr std::string_view before_command = " To reproduce it: ";

/// Three significant digits, or all of the whole part: 16.4, 702, 3152.
std::string figure(double value);
std::string figure(double value, const std::string& unit);
/// 0.071 as "7.1%", and 0.71 as "71%".
std::string percent(double share);
/// "40 s", "12 min", "3.5 hours", "9.0 days".
std::string time_span(double seconds);
/// "1 peer", "127 peers".
std::string counted(std::size_t count, std::string_view noun);
/// "a", "a and b", "a, b, c and 4 more".
std::string listed(const std::vector<std::string>& items, std::size_t most = 4);

/// Text from a worker or a file as valid UTF-8 without control characters, so that it cannot steer a
/// terminal or start a new line.
std::string printable(const std::string& text);

/// For a node's or a group's figure that had too few others to be compared with.
std::string why_unrated(const pb::Result& result);

std::string name_of(pb::Verdict verdict);
std::string name_of(pb::Code code);
/// "GPU 5", or for a card from a CSV file whatever that calls it.
std::string name_of(const pb::Run& run, const pb::Gpu& gpu);

}  // namespace fleetpeak::coordinator
