// The findings of the terminal report.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/hostlist.h"
#include "common/input.h"
#include "coordinator/judge/card.h"
#include "coordinator/report/terminal.h"
#include "coordinator/words.h"

namespace fleetpeak::coordinator {
namespace {

// Up to this many findings are all shown in full.
constexpr std::size_t short_report = 12;
constexpr std::size_t shown_of_each_code = 3;

struct Item {
  const pb::Finding* finding;
  /// Both null for a finding on the run.
  const pb::Node* node;
  const pb::Gpu* gpu;
};

using ItemsByCode = std::map<std::pair<int, pb::Code>, std::vector<Item>>;

ItemsByCode collect_items(const pb::Report& report, bool all) {
  ItemsByCode items;
  std::set<std::string_view> groups;
  for (const pb::Finding& finding : report.findings()) groups.insert(finding.group());
  groups.erase("");
  const auto add = [&](const Item& item) {
    // The report's own finding speaks for the members of its group.
    if (item.node != nullptr && groups.contains(item.finding->group()) &&
        !(all && item.finding->of_members()))
      return;
    items[{-item.finding->severity(), item.finding->code()}].push_back(item);
  };
  for (const pb::Finding& finding : report.findings()) add({&finding, nullptr, nullptr});
  for (const pb::Node& node : report.nodes()) {
    for (const pb::Finding& finding : node.findings()) add({&finding, &node, nullptr});
    for (const pb::Gpu& gpu : node.gpus()) {
      for (const pb::Finding& finding : gpu.findings()) {
        // What the node has a finding for is said once.
        const auto says_it = [&](const pb::Finding& of_node) {
          return of_node.code() == finding.code() &&
                 (of_node.tests().empty() || of_node.action() == finding.action());
        };
        if (std::ranges::none_of(node.findings(), says_it)) add({&finding, &node, &gpu});
      }
    }
  }
  return items;
}

std::string place_of(const pb::Run& run, const Item& item) {
  if (item.node == nullptr) {
    const auto& hosts = item.finding->hosts();
    return hosts.empty() ? "this run" : compress_hostlist({hosts.begin(), hosts.end()});
  }
  return item.gpu == nullptr ? item.node->host() : item.node->host() + " " + name_of(run, *item.gpu);
}

std::string places_of(const pb::Run& run, const std::vector<Item>& items) {
  if (items.size() == 1) return place_of(run, items.front());
  std::vector<std::string> hosts;
  for (const Item& item : items) {
    if (item.node != nullptr) hosts.push_back(item.node->host());
    hosts.insert(hosts.end(), item.finding->hosts().begin(), item.finding->hosts().end());
  }
  const auto cards = static_cast<std::size_t>(
      std::ranges::count_if(items, [](const Item& item) { return item.gpu != nullptr; }));
  if (hosts.empty()) return "this run";
  return (cards == items.size() ? counted(cards, "GPU") + " on " : "") + compress_hostlist(hosts);
}

// Whoever is to change cables needs the ports.
std::string rest_text(const pb::Run& run, const std::vector<Item>& rest) {
  constexpr std::size_t most_ports_named = 64;
  std::vector<Item> others;
  std::vector<std::string> parts;
  for (const Item& item : rest) {
    const std::string& port = item.finding->port();
    if (item.node != nullptr && !port.empty() && port.find(',') == std::string::npos &&
        rest.size() <= most_ports_named) {
      parts.push_back(item.node->host() + " " + port);
    } else {
      others.push_back(item);
    }
  }
  std::ranges::sort(parts, natural_less);
  if (!others.empty()) parts.push_back(places_of(run, others));
  return joined(parts);
}

// Findings that read the same are one entry. Those on switches and racks come first, and then the worst.
std::vector<std::vector<Item>> merge_alike(const std::vector<Item>& items) {
  std::vector<std::vector<Item>> entries;
  std::map<std::string_view, std::size_t> by_message;
  for (const Item& item : items) {
    // A card that has to be found and pulled is named by itself.
    const bool to_be_pulled = item.gpu != nullptr && item.finding->severity() == pb::FAIL;
    const std::size_t at =
        to_be_pulled ? entries.size()
                     : by_message.try_emplace(item.finding->message(), entries.size()).first->second;
    entries.resize(std::max(entries.size(), at + 1));
    entries[at].push_back(item);
  }
  std::ranges::stable_sort(entries, std::greater<>(), [](const std::vector<Item>& entry) {
    return std::pair(entry.front().finding->hosts_size() > 2, entry.front().finding->loss());
  });
  return entries;
}

}  // namespace

void write_attention(Page& page, const pb::Report& report, bool all) {
  std::vector<std::vector<std::vector<Item>>> groups;
  std::size_t total = 0;
  for (const auto& [key, items] : collect_items(report, all))
    total += groups.emplace_back(merge_alike(items)).size();

  for (const std::vector<std::vector<Item>>& entries : groups) {
    const bool in_full = all || total <= short_report || entries.size() <= shown_of_each_code + 1;
    std::vector<Item> rest;
    for (const std::vector<Item>& entry : entries) {
      if (!in_full && &entry >= entries.data() + shown_of_each_code) {
        rest.insert(rest.end(), entry.begin(), entry.end());
        continue;
      }
      const pb::Finding& finding = *entry.front().finding;
      page.gap();
      page.labelled(finding.severity(),
                    fmt::format("{}: {}", places_of(report.run(), entry), name_of(finding.code())));
      page.paragraph(finding.message(), Page::label_width);
      page.action(finding.action(), Page::label_width);
      if (!finding.standing().empty()) {
        page.paragraph(entry.size() == 1 ? finding.standing() : "'fleetpeak defects' says how to close each.",
                       Page::label_width);
      }
    }
    if (rest.empty()) continue;
    page.gap();
    page.labelled(rest.front().finding->severity(),
                  fmt::format("{} more with {} (--all shows each):", rest.size(),
                              name_of(rest.front().finding->code())));
    page.paragraph(rest_text(report.run(), rest), Page::label_width);
  }
}

}  // namespace fleetpeak::coordinator
