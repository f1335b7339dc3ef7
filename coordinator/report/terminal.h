#pragma once

#include "coordinator/report/page.h"

namespace fleetpeak::coordinator {

/// The verdict, what needs attention, the figures by model, and what was not tested. Of a finding that many
/// cards have it shows the worst few and lists the hosts of the rest, unless `all` is set.
void write_terminal_report(Page& page, const pb::Report& report, bool all);

// Its parts.
void write_attention(Page& page, const pb::Report& report, bool all);
void write_figures(Page& page, const pb::Report& report);
/// With `all`, or where the run has no other test, each unit's operations too.
void write_screens(Page& page, const pb::Report& report, bool all);
/// What the screens could not see, a sentence each.
std::vector<std::string> screen_limits(const pb::Report& report);
void write_node_results(Page& page, const pb::Report& report);
/// What the tests of nodes and of groups left out, a sentence each.
std::vector<std::string> node_result_limits(const pb::Report& report, const std::string& see_findings);
/// The readings of one or two nodes, in a run that only inspects.
void write_inspections(Page& page, const pb::Report& report);
/// What could not be read, and why.
std::vector<std::string> unread_lines(const pb::Report& report);
void write_fabric(Page& page, const pb::Report& report);
/// What the tests on NCCL and the topology left out, a sentence each.
std::vector<std::string> fabric_limits(const pb::Report& report);
void write_network(Page& page, const pb::Report& report);
/// What `network` did not test, a sentence or two each.
std::vector<std::string> network_limits(const pb::Report& report);

// Its sentences that the HTML report has too.
inline constexpr const char* simulated_notice =
    "SIMULATED: these cards do not exist, and none of their figures was measured.";
inline constexpr const char* shared_card_notice =
    "SHARED CARD: each rank acted as a node of its own on one card. No speed here is that of a link, and "
    "none was "
    "judged against the table.";
std::string counts_line(const pb::Report& report);
std::string origin_line(const pb::Report& report);
std::vector<std::string> links_up_lines(const pb::Report& report);
/// `see_findings` stands for a reason that a finding gives.
std::vector<std::string> not_tested(const pb::Report& report, const std::string& see_findings);

}  // namespace fleetpeak::coordinator
