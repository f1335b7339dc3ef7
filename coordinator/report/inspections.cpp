// The terminal report's part on inspections.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "catalog/planned.h"
#include "common/hostlist.h"
#include "common/input.h"
#include "coordinator/report/terminal.h"
#include "coordinator/words.h"

namespace fleetpeak::coordinator {
namespace {

// For more, the findings and the JSON serve better than a table.
constexpr int most_nodes_tabled = 2;

std::string cell(bool known, auto value) { return known ? std::to_string(value) : ""; }

std::string fabric_cell(const pb::CardState& card) {
  const pb::Fabric& fabric = card.fabric();
  if (!card.has_fabric()) return "";
  return !fabric.ready()                                                           ? "not joined"
         : !fabric.error().empty() || fabric.unhealthy() || fabric.misconfigured() ? "faulty"
         : fabric.degraded() || fabric.recovering()                                ? "degraded"
                                                                                   : "joined";
}

Row card_row(const pb::Run& run, const pb::Gpu& gpu, const pb::CardState& card) {
  const pb::Counters& counters = card.counters();
  return {name_of(run, gpu),
          gpu.model(),
          !card.has_busy() ? ""
          : card.busy()    ? "busy"
                           : "idle",
          cell(card.has_temp_c(), card.temp_c()),
          cell(card.has_margin_c(), card.margin_c()),
          cell(counters.has_remapped_rows(), counters.remapped_rows()),
          cell(counters.has_retired_pages(), counters.retired_pages()),
          card.has_pcie_width() ? fmt::format("x{}", card.pcie_width()) : "",
          cell(counters.has_pcie_replays(), counters.pcie_replays()),
          fabric_cell(card)};
}

void write_inspected_node(Page& page, const pb::Run& run, const pb::Node& node) {
  std::map<std::string, pb::CardState> cards;
  std::vector<std::string> ports, checks;
  for (const pb::Inspection& inspection : node.inspections()) {
    for (const pb::CardState& card : inspection.cards()) cards[card.pci_bus_id()].MergeFrom(card);
    for (const pb::PortState& port : inspection.ports()) {
      if (inspection.stage() == 0)
        ports.push_back(port.up() ? fmt::format("{} at {:g} Gbit/s", port.name(), port.gbit_per_s())
                                  : port.name() + " not up");
    }
    for (const pb::SiteCheck& check : inspection.checks()) {
      if (check.has_status() && check.status() == 0) checks.push_back(check.name());
    }
  }
  std::vector<Row> rows{{"", "", "", "°C", "°C left", "remaps", "retired", "PCIe", "replays", "fabric"}};
  for (const pb::Gpu& gpu : node.gpus()) {
    if (cards.contains(gpu.pci_bus_id())) rows.push_back(card_row(run, gpu, cards.at(gpu.pci_bus_id())));
  }
  if (rows.size() == 1 && ports.empty() && checks.empty()) return;
  page.heading(fmt::format("Inspected: {}{}", node.host(), run.simulated() ? " (simulated)" : ""));
  if (rows.size() > 1) page.table(rows, "lllrrrrrrl");
  if (!ports.empty()) page.paragraph(fmt::format("Ports: {}.", joined(ports)), 2);
  if (!checks.empty()) page.paragraph(fmt::format("The site's checks that passed: {}.", joined(checks)), 2);
}

}  // namespace

void write_inspections(Page& page, const pb::Report& report) {
  if (!only_inspects_cards(report.run().tests()) || !has_kind(report.run().tests(), TestKind::inspection) ||
      report.nodes_size() > most_nodes_tabled)
    return;
  for (const pb::Node& node : report.nodes()) write_inspected_node(page, report.run(), node);
}

std::vector<std::string> unread_lines(const pb::Report& report) {
  // By reason, then by what.
  std::map<std::string, std::map<std::string, std::vector<std::string>>> hosts;
  for (const pb::Node& node : report.nodes()) {
    for (const pb::Inspection& inspection : node.inspections()) {
      for (const pb::Unread& unread : inspection.unread()) {
        std::vector<std::string>& where = hosts[unread.reason()][unread.what()];
        if (where.empty() || where.back() != node.host()) where.push_back(node.host());
      }
    }
  }
  std::vector<std::string> lines;
  for (const auto& [reason, by_what] : hosts) {
    std::map<std::string, std::vector<std::string>> by_hosts;
    for (const auto& [what, where] : by_what)
      by_hosts[report.nodes_size() > 1 ? " on " + compress_hostlist(where) : ""].push_back(what);
    for (const auto& [where, what] : by_hosts)
      lines.push_back(fmt::format("Could not read {}{}: {}{}", listed(what, 12), where, reason,
                                  reason.ends_with('.') ? "" : "."));
  }
  return lines;
}

}  // namespace fleetpeak::coordinator
