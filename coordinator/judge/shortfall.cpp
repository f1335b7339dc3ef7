#include "coordinator/judge/shortfall.h"

#include <algorithm>
#include <cmath>

#include "catalog/pcie.h"

namespace fleetpeak::coordinator {
namespace {

// A card with fewer SMs than its model has a finding for that, and is held to what it has.
double share_of_sms(const Card& card, const pb::Result& result) {
  const std::optional<int> rated = card.standard.rating().sms;
  if (!rated || !card.gpu.has_sms() || !card.test(result).follows_clock()) return 1;
  return std::min(1.0, static_cast<double>(card.gpu.sms()) / *rated);
}

bool is_held_down(const pb::Result& result, const Limits& limits) {
  return std::max(result.telemetry().power_brake_share(), result.telemetry().thermal_share()) >=
         limits.flag_share;
}

pb::Verdict at_worst(peaks::Confidence confidence) {
  return confidence == peaks::Confidence::unconfirmed ? pb::WARN : pb::FAIL;
}

std::optional<Expectation> by_table(const Card& card, const pb::Result& result, const Peers& peers) {
  const TestStandard& test = card.test(result);
  const Limits& limits = test.limits;
  if (limits.healthy_share == 0) return std::nullopt;
  if (const std::optional<double> link = link_peak(card, result, peers)) {
    return Expectation{.speed = *link * limits.healthy_share};
  }
  const peaks::Peak* peak = card.rated(result);
  if (peak == nullptr) return std::nullopt;
  // A kernel that has never run on this chip may itself be what is slow.
  const pb::Verdict doubt =
      result.unproven() && !peers.kernel(card, result).reached_table ? pb::NOTE : pb::FAIL;
  Expectation expected{.speed = *peak->value * limits.healthy_share * share_of_sms(card, result),
                       .rate_at_worst = std::min(doubt, at_worst(peak->confidence))};
  if (!test.follows_clock()) {
    // The share that the policy asks of memory already allows for a chip that the kernel was not tuned on.
    expected.other_at_worst = at_worst(peak->confidence);
    return expected;
  }

  expected.clock_at_worst = at_worst(peak->clock_confidence);
  expected.other_at_worst = std::min(expected.rate_at_worst, expected.clock_at_worst);
  expected.clock_mhz = *peak->clock_mhz * limits.healthy_share;
  const bool counted = result.has_ops_per_clock_per_sm();
  if (is_at_power_cap(card, result)) {
    const std::optional<double> own_mhz = clock_of(card, result);
    if (!own_mhz || (!counted && !test.is(TestKind::pipe))) return std::nullopt;
    const double mhz =
        std::min(*expected.clock_mhz, *own_mhz * (counted ? 1 : 1 - limits.reported_clock_error));
    expected.speed *= mhz / *expected.clock_mhz;
    expected.clock_mhz = mhz;
  }
  if (!counted) {
    // A library's share of the peak is mostly not a matter of the clock.
    if (!test.is(TestKind::pipe)) expected.clock_mhz = peak->clock_mhz;
    expected.rate = *peak->ops_per_clock_per_sm;
    return expected;
  }
  expected.rate = result.lower_bound() && !peak->lower_bound
                      ? result.ops_per_clock_per_sm()
                      : *peak->ops_per_clock_per_sm * limits.healthy_rate;
  // Measured work per clock that is within bounds must not hide or add to a loss of clock.
  const double rate = std::max(*expected.rate, result.ops_per_clock_per_sm());
  expected.speed *= rate / *peak->ops_per_clock_per_sm;
  return expected;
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
  const bool explained = is_held_down(result, limits) || has_lowered_power_limit(card);
  // The flag lags too, so any test that shows it counts.
  const bool capped = std::ranges::any_of(card.gpu.results(), [&](const pb::Result& other) {
    return other.telemetry().power_cap_share() >= limits.flag_share && card.test(other).is(TestKind::pipe);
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
  return Expectation{.reference = Reference::own_factors,
                     .speed = result.sms().min() * result.sms().count() * result.clock_mhz() / 1e6,
                     .other_at_worst = result.unproven() ? pb::WARN : pb::FAIL};
}

std::optional<Expectation> by_cap_floor(const Card& card, const pb::Result& result) {
  const TestStandard& test = card.test(result);
  const peaks::Peak* peak = card.rated(result);
  if (peak == nullptr || !peak->clock_mhz || result.lower_bound() || !is_at_power_cap(card, result))
    return std::nullopt;
  const double share = test.limits.least_capped_clock;
  return Expectation{.reference = Reference::cap_floor,
                     .speed = *peak->value * share * test.limits.healthy_share,
                     .clock_mhz = *peak->clock_mhz * share,
                     .clock_at_worst = pb::WARN,
                     .other_at_worst = pb::WARN};
}

std::optional<Expectation> by_peers(const Card& card, const pb::Result& result, const Peers& peers) {
  const PeerGroup& group = peers.group(card, result);
  if (!group.speed) return std::nullopt;
  const Limits& limits = card.test(result).limits;
  Expectation expected{.reference = Reference::peers,
                       .speed = group.speed->centre * share_of_sms(card, result),
                       .least_gap = least_gap(*group.speed, limits, limits.assumed_spread)};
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
  Expectation expected{.reference = Reference::leaders,
                       .speed = group.speed->leaders * share_of_sms(card, result),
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
  Expectation expected{.reference = Reference::history,
                       .speed = result.baseline().value(),
                       .least_gap = limits.clearance * limits.assumed_spread};
  if (result.baseline().has_clock_mhz()) expected.clock_mhz = result.baseline().clock_mhz();
  return expected;
}

void compare(const Card& card, const pb::Result& result, const Expectation& expected,
             std::vector<Shortfall>& found) {
  const TestStandard& test = card.test(result);
  const Limits& limits = test.limits;
  const auto record = [&](Factor factor, double loss, pb::Verdict size, pb::Verdict limit) {
    found.push_back({&result, expected, factor, loss, std::min(size, limit)});
  };

  double kept = speed_of(result) / expected.speed;
  const std::optional<double> rate = rate_of(card, result);
  const double rate_loss = rate && expected.rate ? 1 - *rate / *expected.rate : 0;
  if (result.has_ops_per_clock_per_sm() && rate_loss >= expected.least_rate_gap) {
    if (const pb::Verdict size = by_size(rate_loss, limits.rate_warn, limits.rate_fail); size != pb::PASS) {
      record(Factor::rate, rate_loss, size, expected.rate_at_worst);
      kept /= 1 - rate_loss;
    }
  }

  const double loss = 1 - kept;
  const pb::Verdict size = by_size(loss, limits.warn, limits.fail);
  if (size == pb::PASS || loss < expected.least_gap) return;
  const std::optional<double> mhz = clock_of(card, result);
  if (mhz && expected.clock_mhz && 1 - *mhz / *expected.clock_mhz >= loss / 2) {
    record(Factor::clock, loss, size, expected.clock_at_worst);
  } else if (test.is(TestKind::pipe) && !result.has_ops_per_clock_per_sm() && rate_loss >= loss / 2) {
    record(Factor::rate, loss, size, expected.rate_at_worst);
  } else {
    record(Factor::other, loss, size, expected.other_at_worst);
  }
}

}  // namespace

std::vector<Shortfall> find_shortfalls(const Card& card, const pb::Result& result, const Peers& peers) {
  std::vector<Shortfall> found;
  for (const std::optional<Expectation>& expected :
       {by_table(card, result, peers), by_own_clock(card, result), by_peers(card, result, peers),
        by_leaders(card, result, peers), by_cap_floor(card, result), by_history(card, result),
        by_own_factors(card, result)}) {
    if (expected && expected->speed > 0) compare(card, result, *expected, found);
  }
  return found;
}

std::optional<double> proper_power_limit_w(const Card& card) {
  if (card.standard.limits().power_limit_w > 0) return card.standard.limits().power_limit_w;
  if (card.gpu.has_default_power_limit_w()) return card.gpu.default_power_limit_w();
  return card.standard.rating().power_w;
}

bool has_lowered_power_limit(const Card& card) {
  // By more than the rounding of milliwatts.
  return card.gpu.has_power_limit_w() && card.gpu.power_limit_w() + 1 < proper_power_limit_w(card);
}

bool is_at_power_cap(const Card& card, const pb::Result& result) {
  const Limits& limits = card.test(result).limits;
  const pb::Telemetry& telemetry = result.telemetry();
  const std::optional<double> limit_w = proper_power_limit_w(card);
  if (!limit_w || has_lowered_power_limit(card) || is_held_down(result, limits)) return false;
  double power_w = telemetry.power_w();
  if (telemetry.has_power_cap_share()) {
    if (telemetry.power_cap_share() < limits.flag_share) return false;
    // The power reading lags the load by longer than a short test lasts.
    for (const pb::Result& other : card.gpu.results())
      power_w = std::max(power_w, other.telemetry().power_w());
  }
  return power_w >= limits.at_cap_power * *limit_w;
}

std::optional<double> link_peak(const Card& card, const pb::Result& result, const Peers& peers) {
  if (!card.test(result).is(TestKind::host_link)) return std::nullopt;
  const unsigned generation = std::max(card.gpu.max_pcie_generation(), result.telemetry().pcie_generation());
  const unsigned width = std::max(peers.expected_link_width(card), result.telemetry().pcie_width());
  const double peak = pcie_gb_per_s(generation, width);
  // On GH200 and GB200 the copies go over NVLink-C2C, and the PCIe link only manages the card.
  return peak > 0 && result.value() <= peak ? std::optional(peak) : std::nullopt;
}

}  // namespace fleetpeak::coordinator
