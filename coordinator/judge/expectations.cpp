// What each reference expects of one result.
#include <algorithm>

#include "catalog/pcie.h"
#include "coordinator/judge/host_link.h"
#include "coordinator/judge/power.h"
#include "coordinator/judge/shortfall.h"

namespace fleetpeak::coordinator {
namespace {

// A card with fewer SMs than its model has a finding for that, and is held to what it has.
double share_of_sms(const Card& card, const pb::Result& result) {
  const std::optional<int> rated = card.standard.rating().sms;
  if (!rated || !card.gpu.has_sms() || !card.test(result).follows_clock()) return 1;
  return std::min(1.0, static_cast<double>(card.gpu.sms()) / *rated);
}

pb::Verdict at_worst(peaks::Confidence confidence) {
  return confidence == peaks::Confidence::unconfirmed ? pb::WARN : pb::FAIL;
}

std::optional<Expectation> by_host_link(const Card& card, const pb::Result& result, const Peers& peers) {
  const TestStandard& test = card.test(result);
  if (result.unit() != test.info->unit) return std::nullopt;
  Expectation expected{.allowance = test.allowance};
  if (!copies_over_pcie(card)) {
    if (test.healthy == nullptr || !test.healthy->value) return std::nullopt;
    expected.speed = *test.healthy->value;
  } else if (const std::optional<double> link = link_peak(card, result, peers)) {
    expected.speed = *link * test.limits.healthy_share;
  } else if (const PcieLink own = own_link(card); link_of(card.gpu).width == 0 && own.width > 0) {
    // Nothing tells of the slot, which may have half the lanes and be a generation older.
    expected.speed = pcie_gb_per_s(std::min(own.generation, 5U), own.width) * test.limits.healthy_share;
    expected.least_gap = 0.8;
    expected.other_at_worst = pb::WARN;
  }
  return expected.speed > 0 ? std::optional(expected) : std::nullopt;
}

/// For a result whose work is the library's: a product, or a soak on one.
void expect_of_library(const Card& card, const pb::Result& result, const peaks::Peak& peak,
                       Expectation& expected) {
  // The table's figures are from cards at their power cap, so being there excuses nothing more.
  expected.speed *= share_of_power(card);
  const TestStandard& test = card.test(result);
  if (test.info->is_soak) {
    if (const TestInfo* product = witness_test(result))
      expected.speed *= card.standard.test(product->name).limits.healthy_share;
    expected.clock_mhz = *expected.clock_mhz * share_of_power(card);
    return;
  }
  // A library's share of the peak is mostly not a matter of the clock, and it reaches the table's figure at
  // the lasting clock. A family's lasting clock is too low to tell a card that is held down.
  const std::optional<CappedClock> least = least_capped_clock(card, result);
  // A short product may end before the cap's flag comes, which a longer test then shows.
  const auto shows_cap = [&](const pb::Result& other) { return is_at_power_cap(card, other); };
  const bool lasting = least && (!card.standard.test(soak_test()).healthy->borrowed ||
                                 std::ranges::any_of(card.gpu.results(), shows_cap));
  expected.clock_mhz = lasting ? least->mhz : peak.clock_mhz;
}

/// The cap excuses the clock down to what it leaves a sound card, and the loss that this clock explains.
void excuse_capped_clock(const Card& card, const pb::Result& result, Expectation& expected) {
  const Limits& limits = card.test(result).limits;
  const double own_mhz = clock_of(card, result).value_or(0) *
                         (result.has_ops_per_clock_per_sm() ? 1 : 1 - limits.reported_clock_error);
  double mhz = own_mhz;
  if (const std::optional<CappedClock> least = least_capped_clock(card, result);
      least && least->mhz > own_mhz) {
    mhz = least->mhz;
    if (mhz < *expected.clock_mhz) expected.allowance = least->allowance;
  }
  mhz = std::min(mhz, *expected.clock_mhz);
  expected.speed *= mhz / *expected.clock_mhz;
  expected.clock_mhz = mhz;
}

// A scalar pipe runs at the card's highest clock unless something holds it down. That needs no table, so it
// catches a whole node of an unknown model, or of one whose share of the peak has to allow for a power cap.
std::optional<Expectation> by_own_clock(const Card& card, const pb::Result& result) {
  const TestStandard& test = card.test(result);
  const Limits& limits = test.limits;
  if (!result.has_clock_mhz() || !card.gpu.has_max_clock_mhz() || !result.telemetry().has_power_cap_share() ||
      limits.healthy_share == 0 || !test.is(TestKind::pipe) || test.info->on_tensor_cores) {
    return std::nullopt;
  }
  const peaks::Peak* peak = card.rated(result);
  const double highest_mhz =
      std::min(card.gpu.max_clock_mhz(), peak != nullptr ? *peak->clock_mhz : card.gpu.max_clock_mhz());
  const double mhz = highest_mhz * card.standard.limits().healthy_share;
  if (result.clock_mhz() >= mhz) return std::nullopt;
  const bool explained =
      is_held_down(card, result) || lowered_power_limit(card) || has_set_clock(card, result);
  // The flag lags too, so any test that shows it counts, but for a sparse one, which draws more.
  const bool capped = flag_share(result, &pb::Telemetry::power_cap_share) >= limits.flag_share ||
                      std::ranges::any_of(card.gpu.results(), [&](const pb::Result& other) {
                        return other.telemetry().power_cap_share() >= limits.flag_share &&
                               card.test(other).is(TestKind::pipe) && !card.test(other).is_sparse();
                      });
  if (capped && !explained) return std::nullopt;
  return Expectation{
      .reference = Reference::own_clock,
      .speed = speed_of(result) * mhz / result.clock_mhz(),
      .clock_mhz = mhz,
      .clock_at_worst =
          explained || 1 - result.clock_mhz() / mhz >= limits.unexplained_clock_fail ? pb::FAIL : pb::WARN};
}

// The share of the peak that is allowed for a low clock must not hide a loss that the clock does not explain.
// A launch waits for its slowest SM, which has a finding of its own.
std::optional<Expectation> by_own_factors(const Card& card, const pb::Result& result) {
  const TestStandard& test = card.test(result);
  if (!test.is(TestKind::pipe) || test.limits.healthy_share == 0) return std::nullopt;
  const pb::Verdict if_unproven = test.is_sparse() ? pb::NOTE : pb::WARN;
  return Expectation{.reference = Reference::own_factors,
                     .speed = result.sms().min() * result.sms().count() * result.clock_mhz() / 1e6,
                     .other_at_worst = result.unproven() ? if_unproven : pb::FAIL};
}

// With no entry in the table, the floor is a share of the highest clock that the card itself reports.
std::optional<Expectation> by_own_cap_floor(const Card& card, const pb::Result& result) {
  const Limits& limits = card.test(result).limits;
  const double mhz = card.gpu.max_clock_mhz() * limits.least_capped_clock;
  const double own_mhz = clock_of(card, result).value_or(0);
  if (!(own_mhz > 0) || own_mhz >= mhz || !is_at_power_cap(card, result)) return std::nullopt;
  return Expectation{
      .reference = Reference::cap_floor,
      .speed = speed_of(result) * mhz / own_mhz,
      .clock_mhz = mhz,
      .clock_at_worst = 1 - own_mhz / mhz >= limits.unexplained_clock_fail ? pb::FAIL : pb::WARN};
}

std::optional<Expectation> by_cap_floor(const Card& card, const pb::Result& result) {
  const TestStandard& test = card.test(result);
  const peaks::Peak* peak = card.rated(result);
  if (peak == nullptr) return by_own_cap_floor(card, result);
  if (!peak->clock_mhz || result.lower_bound() || !is_at_power_cap(card, result)) return std::nullopt;
  const double share = test.limits.least_capped_clock;
  return Expectation{.reference = Reference::cap_floor,
                     .speed = *peak->value * share * test.limits.healthy_share,
                     .clock_mhz = *peak->clock_mhz * share,
                     .clock_at_worst = pb::WARN,
                     .other_at_worst = pb::WARN};
}

// Another card, or this one in an earlier run, may have had the version of the library that is twice as fast.
double with_slower_library(const Card& card, const pb::Result& result, double speed) {
  const TestStandard& test = card.test(result);
  if (test.up_to() == 1 || !result.has_peak()) return speed;
  return std::min(speed, std::max(speed / test.up_to(), result.peak() * test.limits.healthy_share));
}

std::optional<Expectation> by_peers(const Card& card, const pb::Result& result, const Peers& peers) {
  const PeerGroup& group = peers.group(card, result);
  if (!group.speed) return std::nullopt;
  const Limits& limits = card.test(result).limits;
  Expectation expected{
      .reference = Reference::peers,
      .speed = with_slower_library(card, result, group.speed->centre) * share_of_sms(card, result),
      .least_gap =
          std::max(least_gap(*group.speed, limits, limits.assumed_spread), card.test(result).sparse_gap())};
  if (group.clock) expected.clock_mhz = group.clock->centre;
  if (group.rate) {
    expected.rate = group.rate->centre;
    expected.least_rate_gap = least_gap(*group.rate, limits, 0);
  }
  return expected;
}

// Where most cards are bad they are the norm. Counted work per clock is never too high by chance, so there
// the leaders are right; a fleet that is split in speed alone may just be of two kinds.
std::optional<Expectation> by_leaders(const Card& card, const pb::Result& result, const Peers& peers) {
  const PeerGroup& group = peers.group(card, result);
  const Limits& limits = card.test(result).limits;
  if (!group.speed) return std::nullopt;
  const bool rates_split = result.has_ops_per_clock_per_sm() && group.rate &&
                           group.rate->centre < group.rate->leaders * (1 - limits.rate_warn);
  if (!rates_split && group.speed->centre > group.speed->leaders * (1 - limits.widest_gap))
    return std::nullopt;
  Expectation expected{
      .reference = Reference::leaders,
      .speed = with_slower_library(card, result, group.speed->leaders) * share_of_sms(card, result),
      .least_gap = limits.widest_gap,
      .rate_at_worst = rates_split ? pb::FAIL : pb::WARN,
      .clock_at_worst = pb::WARN,
      .other_at_worst = pb::WARN};
  if (group.clock) expected.clock_mhz = group.clock->leaders;
  if (group.rate) expected.rate = group.rate->leaders;
  return expected;
}

std::optional<Expectation> by_history(const Card& card, const pb::Result& result) {
  if (!(result.baseline().value() > 0)) return std::nullopt;
  const Limits& limits = card.test(result).limits;
  Expectation expected{
      .reference = Reference::history,
      .speed = with_slower_library(card, result, result.baseline().value()),
      .least_gap = std::max(limits.clearance * limits.assumed_spread, card.test(result).sparse_gap())};
  if (result.baseline().has_clock_mhz()) expected.clock_mhz = result.baseline().clock_mhz();
  return expected;
}

}  // namespace

std::optional<Expectation> by_table(const Card& card, const pb::Result& result, const Peers& peers) {
  const TestStandard& test = card.test(result);
  const Limits& limits = test.limits;
  if (limits.healthy_share == 0) return std::nullopt;
  if (test.is(TestKind::host_link)) return by_host_link(card, result, peers);
  const peaks::Peak* peak = card.rated(result);
  if (peak == nullptr) return std::nullopt;
  const bool counted = result.has_ops_per_clock_per_sm();
  const bool at_cap = test.follows_clock() && is_at_power_cap(card, result);
  // The lasting clock is what the power cap leaves, so it says nothing of a soak that did not meet the cap.
  const bool off_cap = test.info->is_soak && counted && !at_cap && !card.standard.rating().settles_unflagged;
  const double share = off_cap ? test.policy_share : limits.healthy_share;
  // A figure that the model's cards were seen to reach does not rest on its peak.
  const bool seen = test.healthy != nullptr && !test.healthy->borrowed && !limits.site_sets_share &&
                    !counted && !test.is(TestKind::pipe);
  const pb::Verdict by_rate = seen ? pb::FAIL : at_worst(peak->confidence);
  Expectation expected{.speed = *peak->value * share * share_of_sms(card, result),
                       .allowance = off_cap ? Allowance{limits.warn, limits.fail} : test.allowance,
                       .rate_at_worst = by_rate,
                       .other_at_worst = by_rate};
  // The table's figures for memory already allow for a chip that the kernel was not tuned on.
  if (!test.follows_clock()) return expected;

  expected.clock_at_worst = seen ? pb::FAIL : at_worst(peak->clock_confidence);
  expected.other_at_worst = std::min(expected.rate_at_worst, expected.clock_at_worst);
  expected.clock_mhz = *peak->clock_mhz * share;
  expected.rate = *peak->ops_per_clock_per_sm;
  if (!counted && !test.is(TestKind::pipe)) {
    expect_of_library(card, result, *peak, expected);
    return expected;
  }
  // A kernel that has never run on this chip may itself be what is slow.
  expected.kernel_in_doubt = result.unproven() && !peers.kernel(card, result).reached_table;
  if (at_cap) excuse_capped_clock(card, result, expected);
  if (!counted) return expected;
  expected.rate = result.lower_bound() && !peak->lower_bound
                      ? result.ops_per_clock_per_sm()
                      : *peak->ops_per_clock_per_sm * limits.healthy_rate;
  // Measured work per clock that is within bounds must not hide or add to a loss of clock.
  const double rate = std::max(*expected.rate, result.ops_per_clock_per_sm());
  expected.speed *= rate / *peak->ops_per_clock_per_sm;
  return expected;
}

Expectations expectations_of(const Card& card, const pb::Result& result, const Peers& peers) {
  return {by_table(card, result, peers),   by_own_clock(card, result), by_peers(card, result, peers),
          by_leaders(card, result, peers), by_cap_floor(card, result), by_history(card, result),
          by_own_factors(card, result)};
}

}  // namespace fleetpeak::coordinator
