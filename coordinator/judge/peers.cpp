#include "coordinator/judge/peers.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <deque>

#include "common/input.h"
#include "coordinator/words.h"

namespace fleetpeak::coordinator {
namespace {

/// 0: absent.
struct Member {
  double speed, rate, clock_mhz;
  /// Null where the table or the link has already said what is possible.
  pb::Result* unbounded;
};

/// Only where its results are, since the figures of all groups at once would add to a large job's peak
/// memory.
struct Members {
  struct Position {
    int card, result;
  };
  Peers::Place* place = nullptr;
  const Limits* limits = nullptr;
  /// A vector would leave its outgrown copies behind.
  std::deque<Position> positions;
};

std::vector<Member> figures_of(const Members& members, const std::vector<Card>& cards) {
  std::vector<Member> list;
  list.reserve(members.positions.size());
  for (const Members::Position& position : members.positions) {
    const Card& card = cards[position.card];
    pb::Result& result = *card.gpu.mutable_results(position.result);
    const bool bounded = result.has_peak() || result.telemetry().has_pcie_width() || !result.copies().empty();
    list.push_back({speed_of(result), rate_of(card, result).value_or(0), clock_of(card, result).value_or(0),
                    bounded ? nullptr : &result});
  }
  return list;
}

const std::string& model_of(const Card& card) { return card.standard.peer_name(); }

// "1g.10gb": all that a CSV file may say of a slice's size.
std::string slice_profile(const pb::Gpu& gpu) {
  return lowercase(gpu.model().substr(gpu.model().rfind(' ') + 1));
}

void count_settings(const Card& card, Settings& settings) {
  const pb::Gpu& gpu = card.gpu;
  if (!card.node.driver().empty()) settings.drivers.add(card.node.driver());
  if (!gpu.vbios().empty()) settings.vbioses.add(gpu.vbios());
  if (gpu.has_power_limit_w()) settings.power_limits_w.add(gpu.power_limit_w());
  if (gpu.has_ecc_enabled()) settings.ecc_modes.add(gpu.ecc_enabled());
  if (gpu.has_sms()) settings.sm_counts.add(gpu.sms());
  if (const PcieLink link = link_of(gpu); link.width > 0) {
    Settings::Slot& slot = settings.links_by_slot[{card.node.product(), gpu.pci_bus_id()}];
    slot.generations.add(link.generation);
    slot.widths.add(link.width);
    settings.best_link = {std::max(settings.best_link.generation, link.generation),
                          std::max(settings.best_link.width, link.width)};
  }
}

// Against the lower middle value, so that of two cards the impossible one does not set the norm.
void exclude_implausible(std::vector<Member>& list, const Limits& limits) {
  const auto middle = list.begin() + (std::ssize(list) - 1) / 2;
  std::ranges::nth_element(list, middle, {}, &Member::speed);
  std::erase_if(list, [&, usual = middle->speed](const Member& member) {
    if (member.unbounded == nullptr || member.speed <= usual * limits.implausible_factor) return false;
    member.unbounded->set_excluded(
        fmt::format("that is {} times as fast as its peers", figure(member.speed / usual)));
    return true;
  });
}

std::optional<Norm> norm_of(const std::vector<Member>& list, const Limits& limits, double Member::*factor) {
  std::vector<double> values;
  for (const Member& member : list) {
    if (member.*factor > 0) values.push_back(member.*factor);
  }
  return values.size() >= 2 ? std::optional(healthy_norm(std::move(values), limits.warn)) : std::nullopt;
}

void count_answer(const pb::Result& result, KernelRecord& kernel) {
  if (result.has_digest() && !is_wrong(result)) kernel.digests.add(result.digest());
  kernel.reached_table |= reaches_table(result);
  const auto wrong_sms = static_cast<unsigned>(result.wrong_sms_size());
  if (!is_wrong(result) || (wrong_sms > 0 && wrong_sms < result.sms().count()) ||
      std::ranges::any_of(result.copies(), &pb::PeerCopy::verified)) {
    ++kernel.partly_right;
  }
}

}  // namespace

double least_gap(const Norm& norm, const Limits& limits, double spread_of_few) {
  const auto count = static_cast<double>(norm.count);
  if (count >= limits.least_peers) return std::min(limits.clearance * norm.spread, limits.widest_gap);
  // The norm of a few cards is itself uncertain.
  return limits.clearance * spread_of_few * std::sqrt(count / (count - 1));
}

PcieLink link_of(const pb::Gpu& gpu) {
  PcieLink link;
  for (const pb::Result& result : gpu.results()) {
    link = {std::max(link.generation, result.telemetry().pcie_generation()),
            std::max(link.width, result.telemetry().pcie_width())};
  }
  return link;
}

Peers::Peers(const std::vector<Card>& cards) : cards_(cards), screens_(cards) {
  std::size_t results = 0;
  for (const Card& card : cards) {
    count_settings(card, settings_[model_of(card)]);
    results += card.gpu.results_size();
  }
  places_.reserve(results);

  std::unordered_map<std::string, Members> members_by_key;
  std::string key;
  for (const Card& card : cards) {
    const pb::Gpu& gpu = card.gpu;
    // Only what bears on a test divides its group, so that a card that is odd in one way keeps its other
    // peers.
    const PcieLink link = expected_link(card);
    const std::string for_links = fmt::format("{}\n{}\n{}\n{}\n{}", card.node.product(), link.generation,
                                              link.width, gpu.host_pcie_generation(), gpu.host_pcie_width());
    const std::string kind = card.standard.rating().mig_slice
                                 ? fmt::format("{}\n{}\n{}\n{}", model_of(card), slice_profile(gpu),
                                               gpu.sms(), gpu.memory_bus_bits())
                                 : model_of(card);
    const std::string for_memory = gpu.ecc_enabled() ? "ECC" : "";
    const std::string for_compute =
        fmt::format("{}\n{}", gpu.default_power_limit_w(), card.listed() ? 0 : gpu.sms());
    first_places_.push_back(places_.size());
    for (int position = 0; position < gpu.results_size(); ++position) {
      const pb::Result& result = gpu.results(position);
      key.assign(kind)
          .append("\n")
          .append(result.test())
          .append("\n")
          .append(result.kernel())
          .append("\n")
          .append(std::to_string(result.kernel_version()));
      const auto [kernel, is_new] = kernels_.try_emplace(key);
      if (is_new) finished_tests_[model_of(card)].insert(result.test());
      count_answer(result, kernel->second);
      if (!counts_as_speed(result)) {
        places_.push_back(&(places_by_key_[key] = {.kernel = &kernel->second}));
        continue;
      }

      const TestStandard& test = card.test(result);
      key.append("\n")
          .append(result.unit())
          .append("\n")
          .append(test.is(TestKind::host_link) ? for_links
                  : test.is(TestKind::memory)  ? for_memory
                                               : for_compute);
      Members& members = members_by_key[key];
      if (members.place == nullptr)
        members = {&(places_by_key_[key] = {.kernel = &kernel->second}), &test.limits};
      places_.push_back(members.place);
      members.positions.push_back({static_cast<int>(&card - cards.data()), position});
    }
  }
  for (const auto& [name, members] : members_by_key) {
    std::vector<Member> list = figures_of(members, cards);
    const Limits& limits = *members.limits;
    exclude_implausible(list, limits);
    members.place->group = {norm_of(list, limits, &Member::speed), norm_of(list, limits, &Member::rate),
                            norm_of(list, limits, &Member::clock_mhz)};
  }
}

const Peers::Place& Peers::place(const Card& card, const pb::Result& result) const {
  const auto& results = card.gpu.results();
  const auto position =
      std::find(results.pointer_begin(), results.pointer_end(), &result) - results.pointer_begin();
  return *places_[first_places_.at(&card - cards_.data()) + position];
}

const PeerGroup& Peers::group(const Card& card, const pb::Result& result) const {
  return place(card, result).group;
}

const KernelRecord& Peers::kernel(const Card& card, const pb::Result& result) const {
  return *place(card, result).kernel;
}

bool Peers::any_finished(const Card& card, const std::string& test) const {
  return finished_tests_.contains(model_of(card)) && finished_tests_.at(model_of(card)).contains(test);
}

const Settings& Peers::settings(const Card& card) const { return settings_.at(model_of(card)); }

PcieLink Peers::expected_link(const Card& card) const {
  const Limits& limits = card.standard.test(test_of_kind(TestKind::host_link)).limits;
  const auto first_known = [](double designed, unsigned usual, unsigned best) {
    return designed > 0 ? static_cast<unsigned>(designed) : usual > 0 ? usual : best;
  };
  const PcieLink seen = link_of(card.gpu);
  const PcieLink usual = usual_link(card);
  const PcieLink& best = settings(card).best_link;
  // The driver's highest generation is of the card in this slot. Where no card reaches it, the BIOS may hold
  // the links one below it; further down they have failed to train.
  const unsigned highest = card.gpu.max_pcie_generation();
  unsigned generation =
      std::min(highest, first_known(limits.pcie_generation, usual.generation, best.generation));
  if (limits.pcie_generation == 0 && generation + 1 < highest) generation = highest - 1;
  return {std::max(seen.generation, seen.generation == 0 ? highest : generation),
          std::max(seen.width, first_known(limits.pcie_width, usual.width, best.width))};
}

PcieLink Peers::usual_link(const Card& card) const {
  const auto& by_slot = settings(card).links_by_slot;
  const auto slot = by_slot.find({card.node.product(), card.gpu.pci_bus_id()});
  if (slot == by_slot.end() || slot->second.widths.total() < 2) return {};
  return {slot->second.generations.majority().value_or(0), slot->second.widths.majority().value_or(0)};
}

}  // namespace fleetpeak::coordinator
