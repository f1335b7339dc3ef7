#include <fmt/format.h>

#include <algorithm>

#include "coordinator/judge/gpu_links.h"
#include "coordinator/judge/rules.h"
#include "coordinator/words.h"

namespace fleetpeak::coordinator {
namespace {

constexpr const char* check_links =
    "Look for Xid 74 in dmesg and at nvidia-smi nvlink --status, then reset the card and test it again. "
    "If that does not help, reseat the card or its bridge, or return it.";

pb::Finding p2p_finding(pb::Code code, pb::Verdict severity, const std::string& message,
                        const std::string& action) {
  return make_finding(code, severity, message, action, {test_of_kind(TestKind::gpu_link)});
}

struct SlowPair {
  Pair ends;
  const CardPair* pair;
  double expected, loss;
  /// The least that would have passed.
  double bar;
  pb::Verdict severity;

  std::string text() const {
    return fmt::format("{} GB/s over {}, {} behind the {} that is expected", figure(pair->gb_per_s),
                       !pair->route.empty() ? pair->route
                       : pair->direct       ? "a direct path"
                                            : "the host's memory",
                       percent(loss), figure(expected));
  }
};

class NodeLinks {
 public:
  NodeLinks(std::span<const Card> cards, pb::Node& node, const LinkNorms& norms)
      : cards_(cards), node_(node), norms_(norms), pairs_(pairs_of(cards)) {}

  void check(const Peers& peers) {
    check_data(peers);
    check_link_state();
    check_speed();
    for (const Card& card : cards_) check_counters(card);
    check_history();
  }

 private:
  static const Limits& limits_of(const Card& card) {
    return card.standard.test(test_of_kind(TestKind::gpu_link)).limits;
  }

  template <typename Places>
  std::string names_of(const Places& places) const {
    std::vector<std::string> names;
    names.reserve(places.size());
    for (const std::size_t place : places) names.push_back(name_of(cards_[place].run, cards_[place].gpu));
    return listed(names);
  }

  static pb::Finding& add_link_fault(const Card& card, pb::Verdict severity, double loss,
                                     const std::string& message) {
    auto& findings = *card.gpu.mutable_findings();
    auto finding = std::ranges::find(findings, pb::SLOW_GPU_LINK, &pb::Finding::code);
    if (finding == findings.end()) {
      *findings.Add() = p2p_finding(pb::SLOW_GPU_LINK, severity, message, check_links);
      finding = findings.end() - 1;
    } else {
      finding->mutable_message()->append(" " + message);
    }
    finding->set_severity(std::max(finding->severity(), severity));
    if (loss > finding->loss()) finding->set_loss(loss);
    return *finding;
  }

  void check_data(const Peers& peers) {
    std::set<Pair> damaged;
    for (const auto& [ends, pair] : pairs_) {
      if (pair.damaged) damaged.insert(ends);
    }
    if (damaged.empty()) return;
    const Card& reporter =
        *std::ranges::find_if(cards_, [](const Card& card) { return copies_of(card.gpu) != nullptr; });
    const pb::Result& copies = *copies_of(reporter.gpu);
    if (copies.unproven() && peers.kernel(reporter, copies).partly_right == 0) {
      *node_.add_findings() = p2p_finding(pb::INCOMPLETE, pb::UNTESTED,
                                          "Copies between its cards arrived damaged. The test is unproven on "
                                          "this architecture and was right on "
                                          "no card, so it may be at fault.",
                                          "Check the IOMMU and ACS settings, try another tool, and send this "
                                          "report to fleetpeak's maintainers.");
      return;
    }
    for (const auto& [culprit, partners] : take_culprits(damaged)) {
      if (find_finding(cards_[culprit].gpu, pb::WRONG_RESULT) != nullptr) continue;
      *cards_[culprit].gpu.add_findings() = p2p_finding(
          pb::WRONG_RESULT, pb::FAIL, fmt::format("Its copies with {} arrived damaged.", names_of(partners)),
          "Drain the node and return the card: what it sends or receives cannot be trusted.");
    }
    for (const auto& [a, b] : damaged) {
      *node_.add_findings() =
          p2p_finding(pb::WRONG_RESULT, pb::FAIL,
                      fmt::format("Copies between {} arrived damaged, and nothing shows which is at fault.",
                                  names_of(std::array{a, b})),
                      "Drain the node. Check its IOMMU and ACS settings, and swap the cards to see which one "
                      "the fault follows.");
    }
  }

  void check_link_state() {
    struct Lack {
      const Card* card;
      CardLinks own, usual;
    };
    std::vector<Lack> lacks;
    unsigned most_down = 0;
    bool switched = false;
    for (const Card& card : cards_) {
      const pb::Result* copies = copies_of(card.gpu);
      if (copies == nullptr) continue;
      const CardLinks own = links_of(*copies);
      CardLinks usual = norms_.links(card);
      if (limits_of(card).nvlinks > 0) usual.active = static_cast<unsigned>(limits_of(card).nvlinks);
      switched |= own.switched;
      if (own.active < usual.active) {
        lacks.push_back({&card, own, usual});
        most_down = std::max(most_down, usual.active - own.active);
      }
      if (const double loss = 1 - own.gb_per_s / usual.gb_per_s;
          own.gb_per_s > 0 && loss >= limits_of(card).warn) {
        add_link_fault(card, by_size(loss, 0, limits_of(card).fail), loss,
                       fmt::format("An NVLink of its runs at {} GB/s, and at {} on like cards.",
                                   figure(own.gb_per_s), figure(usual.gb_per_s)))
            .mutable_must_reach()
            ->set_line_gb_per_s(usual.gb_per_s * (1 - limits_of(card).warn));
      }
    }
    for (const auto& [card, own, usual] : lacks) {
      // A link between two cards is down at both ends, and the card at fault has lost most.
      if (!switched && usual.active - own.active < most_down) continue;
      const bool by_policy = limits_of(*card).nvlinks > 0;
      // Among its neighbours alone, a card with no link may be one that was left without a bridge.
      const bool sure = by_policy || usual.by_like_nodes || switched || own.active > 0;
      add_link_fault(*card, sure ? pb::FAIL : pb::WARN, 1 - static_cast<double>(own.active) / usual.active,
                     fmt::format("It has {} up, where {} {}.", counted(own.active, "NVLink"),
                                 by_policy ? "the policy expects" : "like cards have", usual.active))
          .mutable_must_reach()
          ->set_links_up(usual.active);
    }
  }

  std::optional<SlowPair> judge_pair(const Pair& ends, const CardPair& pair) const {
    const Card& card = cards_[ends.first];
    const Limits& limits = limits_of(card);
    const double norm = norms_.gb_per_s(card, cards_[ends.second], pair.route);
    // Over PCIe, copies share the host with its other users, as host copies do.
    const Limits& sizes =
        pair.route.empty() ? card.standard.test(test_of_kind(TestKind::host_link)).limits : limits;
    const double expected = std::max(norm, limits.floor_gb_per_s);
    const double loss = 1 - pair.gb_per_s / expected;
    const pb::Verdict severity =
        pair.gb_per_s < limits.floor_gb_per_s ? pb::FAIL : by_size(loss, sizes.warn, sizes.fail);
    if (severity == pb::PASS || pair.damaged || ends.first == ends.second) return std::nullopt;
    return SlowPair{ends,    &pair, expected, loss, std::max(norm * (1 - sizes.warn), limits.floor_gb_per_s),
                    severity};
  }

  // A card that is known to be slow in another way slows its copies too.
  static bool explains(const Card& card, const SlowPair& slow) {
    return std::ranges::any_of(card.gpu.findings(), [&](const pb::Finding& finding) {
      const bool bears = finding.code() == pb::POWER_BRAKE || finding.code() == pb::THERMAL_THROTTLE ||
                         finding.code() == pb::LOW_CLOCK ||
                         (finding.code() == pb::SLOW_HOST_LINK && slow.pair->route.empty());
      return bears && finding.severity() >= slow.severity &&
             finding.loss() + limits_of(card).warn >= slow.loss;
    });
  }

  void check_speed() {
    std::set<std::size_t> faulty;
    for (std::size_t place = 0; place < cards_.size(); ++place) {
      if (find_finding(cards_[place].gpu, pb::SLOW_GPU_LINK) != nullptr) faulty.insert(place);
    }
    // By card, and by whether they are over PCIe: a bridge and a slot fail apart.
    std::map<std::pair<std::size_t, bool>, std::vector<SlowPair>> slow_by_card;
    std::set<std::pair<std::size_t, bool>> cleared;
    std::vector<SlowPair> slow_pairs;
    for (const auto& [ends, pair] : pairs_) {
      const std::optional<SlowPair> slow = judge_pair(ends, pair);
      if (slow && (explains(cards_[ends.first], *slow) || explains(cards_[ends.second], *slow))) continue;
      if (slow) slow_pairs.push_back(*slow);
      for (const auto& [own, other] : {ends, Pair(ends.second, ends.first)}) {
        if (!slow) cleared.emplace(own, pair.route.empty());
        if (slow && !faulty.contains(other)) slow_by_card[{own, pair.route.empty()}].push_back(*slow);
      }
    }
    for (const auto& [key, slow] : slow_by_card) {
      if (cleared.contains(key) || (slow.size() < 2 && !faulty.contains(key.first))) continue;
      const SlowPair& best = *std::ranges::min_element(slow, {}, &SlowPair::loss);
      add_link_fault(cards_[key.first], best.severity, best.loss,
                     fmt::format("Its copies with {} are slow: at best {}.",
                                 counted(slow.size(), "other card"), best.text()))
          .mutable_must_reach()
          ->set_gb_per_s(best.bar);
      faulty.insert(key.first);
    }
    for (const SlowPair& slow : slow_pairs) {
      if (faulty.contains(slow.ends.first) || faulty.contains(slow.ends.second)) continue;
      pb::Finding& finding = *node_.add_findings() =
          p2p_finding(pb::SLOW_GPU_LINK, slow.severity,
                      fmt::format("Copies between {} reach {}. Nothing shows that either card is at fault.",
                                  names_of(std::array{slow.ends.first, slow.ends.second}), slow.text()),
                      "Check the bridge, switch or board between the two, and the BIOS's ACS settings.");
      finding.set_loss(slow.loss);
      finding.mutable_must_reach()->set_gb_per_s(slow.bar);
    }
  }

  // For a node that has no likes in the run, and all of whose cards have lost alike. With a card out of reach
  // or at fault, the others may have lost their best partner.
  void check_history() {
    const auto is_sound = [](const Card& card) {
      return copies_of(card.gpu) != nullptr &&
             std::ranges::none_of(card.gpu.findings(), [](const pb::Finding& finding) {
               return finding.severity() >= pb::WARN && finding.code() != pb::UNRATED;
             });
    };
    if (std::ssize(cards_) < std::max(2, node_.pci_bus_ids_size()) || !node_.findings().empty() ||
        !std::ranges::all_of(cards_, is_sound)) {
      return;
    }
    for (const Card& card : cards_) {
      const pb::Result& copies = *copies_of(card.gpu);
      if (!copies.has_baseline()) continue;
      const Limits& sizes = links_of(copies).active == 0
                                ? card.standard.test(test_of_kind(TestKind::host_link)).limits
                                : limits_of(card);
      const double loss = 1 - copies.value() / copies.baseline().value();
      if (loss < sizes.warn) continue;
      add_link_fault(card, pb::WARN, loss,
                     fmt::format("Its copies reach {} GB/s, {} behind its own {} in an earlier run.",
                                 figure(copies.value()), percent(loss), figure(copies.baseline().value())));
    }
  }

  static void check_counters(const Card& card) {
    const pb::Result* copies = copies_of(card.gpu);
    if (copies == nullptr) return;
    std::vector<const pb::Result*> readings{copies};
    for (const pb::Result& other : copies->other_readings()) readings.push_back(&other);
    for (const pb::Result* reading : readings) {
      for (const pb::NvLink& link : reading->nvlinks()) {
        if (link.new_recoveries() == 0 && link.new_errors() <= limits_of(card).nvlink_errors) continue;
        add_link_fault(
            card, pb::WARN, 0,
            fmt::format("During the copies its NVLink {} had {} and retrained {}.", link.link(),
                        counted(link.new_errors(), "error"), counted(link.new_recoveries(), "time")));
        return;
      }
    }
  }

  std::span<const Card> cards_;
  pb::Node& node_;
  const LinkNorms& norms_;
  std::map<Pair, CardPair> pairs_;
};

}  // namespace

void check_gpu_links(pb::Report& report, std::span<const Card> cards, const Peers& peers) {
  if (!has_kind(report.run().tests(), TestKind::gpu_link)) return;
  const LinkNorms norms(cards);
  for (pb::Node& node : *report.mutable_nodes()) {
    NodeLinks(cards.first(node.gpus_size()), node, norms).check(peers);
    cards = cards.subspan(node.gpus_size());
  }
}

}  // namespace fleetpeak::coordinator
