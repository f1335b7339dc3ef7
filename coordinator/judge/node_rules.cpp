#include <fmt/format.h>

#include <algorithm>

#include "coordinator/judge/rules.h"
#include "coordinator/words.h"

namespace fleetpeak::coordinator {
namespace {

/// The cards that a node has. Those on the bus, where that can be read: a job may be allotted only some.
std::vector<std::string> present_cards(const pb::Node& node) {
  if (!node.pci_bus_ids().empty()) return {node.pci_bus_ids().begin(), node.pci_bus_ids().end()};
  std::vector<std::string> ids;
  for (const pb::Gpu& gpu : node.gpus())
    ids.push_back(gpu.pci_bus_id().empty() ? gpu.uuid() : gpu.pci_bus_id());
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  return ids;
}

bool has_reported(const pb::Node& node) {
  return node.ranks_reported() > 0 || !node.gpus().empty() || !node.results().empty() ||
         !node.driver_error().empty();
}

/// Nodes of one product whose cards are of one model, by how many cards they have on the bus.
class LikeNodes {
 public:
  explicit LikeNodes(const std::vector<const pb::Node*>& nodes) {
    for (const pb::Node* node : nodes) {
      if (!node->gpus().empty()) models_[node->product()].add(node->gpus(0).model());
    }
    for (const pb::Node* node : nodes) {
      if (!has_bus(*node)) continue;
      Size& size = kinds_[kind_of(*node)][node->pci_bus_ids_size()];
      ++size.nodes;
      size.layouts.add(present_cards(*node));
    }
  }

  struct Fuller {
    std::size_t nodes = 0;
    std::size_t cards = 0;
    /// Empty unless most of them agree.
    std::vector<std::string> bus_ids;
  };

  /// The fullest population that at least `share` of the like nodes reach, if this node falls short of it.
  std::optional<Fuller> fuller_than(const pb::Node& node, double share) const {
    if (!has_bus(node)) return std::nullopt;
    const auto& sizes = kinds_.at(kind_of(node));
    std::size_t total = 0;
    for (const auto& [cards, size] : sizes) total += size.nodes;
    std::size_t reached = 0;
    for (const auto& [cards, size] : sizes) {
      if (cards <= node.pci_bus_ids_size()) break;
      reached += size.nodes;
      if (static_cast<double>(reached) < share * static_cast<double>(total)) continue;
      return Fuller{reached, static_cast<std::size_t>(cards),
                    size.layouts.majority().value_or(std::vector<std::string>())};
    }
    return std::nullopt;
  }

 private:
  struct Size {
    std::size_t nodes = 0;
    Tally<std::vector<std::string>> layouts;
  };

  // A node with cards in use and none on its bus is one whose bus cannot be read.
  static bool has_bus(const pb::Node& node) {
    return !node.pci_bus_ids().empty() || (node.gpus().empty() && !node.product().empty());
  }

  std::pair<std::string, std::string> kind_of(const pb::Node& node) const {
    if (!node.gpus().empty()) return {node.product(), node.gpus(0).model()};
    const auto models = models_.find(node.product());
    return {node.product(), models != models_.end() ? models->second.majority().value_or("") : ""};
  }

  std::map<std::string, Tally<std::string>> models_;
  std::map<std::pair<std::string, std::string>, std::map<int, Size, std::greater<>>> kinds_;
};

void check_presence(const pb::Run& run, pb::Node& node, const LikeNodes& like_nodes, const Limits& limits) {
  // The bus is read in one piece, and without it the list may have been cut short.
  if (!node.own_failure().empty() && node.pci_bus_ids().empty()) return;
  const std::vector<std::string> present = present_cards(node);
  const std::optional<LikeNodes::Fuller> fuller = like_nodes.fuller_than(node, limits.like_nodes_share);
  const bool had_more = static_cast<std::size_t>(node.past_pci_bus_ids_size()) > present.size();
  std::string expectation;
  if (run.has_expected_gpus()) {
    // Where neither the driver nor the bus can be read, the count is not known.
    const bool countable = !present.empty() || !node.product().empty();
    if (countable && present.size() < run.expected_gpus())
      expectation = fmt::format("{} are expected", run.expected_gpus());
  } else if (had_more) {
    expectation = fmt::format("it had {} before", node.past_pci_bus_ids_size());
  } else if (fuller) {
    expectation = fmt::format("{} like it {} {}", counted(fuller->nodes, "node"),
                              fuller->nodes > 1 ? "have" : "has", fuller->cards);
  }
  if (expectation.empty()) return;

  std::vector<std::string> absent(node.past_pci_bus_ids().begin(), node.past_pci_bus_ids().end());
  if (!had_more) absent = fuller ? fuller->bus_ids : std::vector<std::string>();
  const std::size_t usual = absent.size();
  std::erase_if(absent, [&](const std::string& id) { return std::ranges::count(present, id) > 0; });
  // Bus ids name the missing card only if the others are where they should be.
  const bool named = !absent.empty() && absent.size() + present.size() == usual;
  *node.add_findings() =
      make_finding(pb::MISSING_GPU, pb::FAIL,
                   fmt::format("The node has {}, and {}.{}", counted(present.size(), "GPU"), expectation,
                               named ? fmt::format(" Nothing answers at bus id {}.", listed(absent, 8)) : ""),
                   "Drain the node, look for Xid 79 in dmesg, and power-cycle it; if the card stays away, "
                   "reseat or replace it. "
                   "If the node is meant to have fewer, say so with --expect-gpus.");
  node.mutable_findings()->rbegin()->set_expected_gpus(
      run.has_expected_gpus()
          ? run.expected_gpus()
          : static_cast<unsigned>(had_more ? node.past_pci_bus_ids_size() : fuller->cards));
}

void check_reporting(const pb::Run& run, pb::Node& node) {
  if (!has_reported(node)) {
    *node.add_findings() = make_finding(
        pb::NODE_MISSING, pb::UNTESTED,
        node.ranks_expected() > 0 ? "The node never reported."
                                  : "The node is expected, and no rank was started on it.",
        node.ranks_expected() > 0 ? "Check that it is up, and that no firewall keeps it from rank 0's host."
                                  : "Check that it is up, and in the allocation or the hostfile.");
    return;
  }
  if (node.ranks_reported() < node.ranks_expected()) {
    *node.add_findings() = make_finding(
        pb::INCOMPLETE, pb::UNTESTED,
        fmt::format("Only {} of its {} ranks reported, and the others may have had cards of their own.",
                    node.ranks_reported(), node.ranks_expected()),
        "Test the node again.");
  }
  if (!node.own_failure().empty()) {
    *node.add_findings() =
        make_finding(pb::INCOMPLETE, pb::UNTESTED,
                     fmt::format("fleetpeak could not finish testing the node: {}.", node.own_failure()),
                     "Test the node again. Nothing here speaks against it.");
  }
  if (!node.driver_error().empty() ||
      (node.gpus().empty() && node.own_failure().empty() && tests_cards(run.tests()))) {
    *node.add_findings() =
        make_finding(pb::DRIVER_ERROR, pb::UNTESTED,
                     fmt::format("CUDA would not start: {}.",
                                 node.driver_error().empty() ? "it lists no card" : node.driver_error()),
                     "Mend that and test the node again. Its cards are untested, not bad.");
  }
}

// What to look at when every card of a node has the same fault. Codes that are not here stay with the cards.
const std::map<pb::Code, const char*> shared_causes{
    {pb::POWER_BRAKE, "Check the chassis: its power supplies, their feeds and the BMC's event log."},
    {pb::THERMAL_THROTTLE, "Check the node's fans or coolant, its air inlet and the rack's temperature."},
    {pb::POWER_LIMIT,
     "Look for a power limit that the node's set-up or its BMC puts on all cards; if it is meant, "
     "set power_limit_w in the policy."},
    {pb::LOW_CLOCK,
     "Look for locked clocks in the node's set-up, with nvidia-smi -q -d CLOCK; then reboot it."},
    {pb::LOW_RATE, "Check the cards' part number and VBIOS against the order, and their entry in the table."},
    {pb::SLOW_MEMORY, "Check the node's memory clock settings and its cooling."},
    {pb::SLOW_HOST_LINK,
     "Check the host: other load, its memory, its PCIe switches and the BIOS's IOMMU settings."},
    {pb::SLOW_GPU_LINK,
     "Check the fabric manager's log, the NVSwitches or the GPU board, and the BIOS's ACS settings."},
    {pb::SLOW, "Check the node's cooling, power and other load before any card."},
    {pb::REGRESSION, "Undo what changed on the node, if anything did, and test it again."},
    {pb::GPU_HANG, "Look for driver errors in dmesg, and reboot the node."},
    {pb::GPU_LOST,
     "Look for Xid errors and the out-of-memory killer in dmesg, and check the node's GPU board."}};

void check_shared_faults(pb::Node& node) {
  if (node.gpus_size() < 2) return;
  for (const auto& [code, action] : shared_causes) {
    std::vector<const pb::Finding*> findings;
    for (const pb::Gpu& gpu : node.gpus()) {
      const pb::Finding* finding = find_finding(gpu, code);
      if (finding == nullptr || finding->severity() < pb::WARN) break;
      findings.push_back(finding);
    }
    if (std::ssize(findings) < node.gpus_size()) continue;
    const auto worst = std::ranges::max_element(findings, {}, [](const pb::Finding* finding) {
      return std::pair(finding->severity(), finding->loss());
    });
    pb::Finding& shared = *node.add_findings() = **worst;
    shared.set_message(
        fmt::format("All {} cards that were tested share this, which points at the node. On the worst: {}",
                    node.gpus_size(), shared.message()));
    shared.set_action(action);
    for (pb::Gpu& gpu : *node.mutable_gpus()) {
      std::ranges::find(*gpu.mutable_findings(), code, &pb::Finding::code)->set_action(action);
    }
  }
}

}  // namespace

void check_nodes(pb::Report& report, const pb::Report& others, const Standards& standards) {
  std::map<std::string_view, const pb::Node*> by_host;
  for (const pb::Node& node : others.nodes()) by_host[node.host()] = &node;
  std::vector<const pb::Node*> all;
  for (const pb::Node& node : report.nodes()) {
    by_host.erase(node.host());
    all.push_back(&node);
  }
  for (const auto& [host, node] : by_host) all.push_back(node);
  const LikeNodes like_nodes(all);
  for (pb::Node& node : *report.mutable_nodes()) {
    const pb::Run& run = report.run();
    check_reporting(run, node);
    if (has_reported(node) && (tests_cards(run.tests()) || run.has_expected_gpus()))
      check_presence(run, node, like_nodes, standards.limits(node));
    check_shared_faults(node);
  }
}

}  // namespace fleetpeak::coordinator
