// The other rules see only the end of a soak. This one holds each window to the card's own better ones.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "common/statistics.h"
#include "coordinator/judge/rules.h"
#include "coordinator/judge/shortfall.h"

namespace fleetpeak::coordinator {
namespace {

struct Dip {
  const pb::Window* window = nullptr;
  double expected_mhz = 0;
  double loss = 0;
};

/// The windows that fell short for one reason, the worst first.
struct Decline {
  std::vector<Dip> dips;
  pb::Verdict severity = pb::PASS;
};

/// What held this window's clock down. Nothing for the power limit itself, where a healthy card settles.
std::optional<pb::Code> holder_of(const Card& card, const pb::Window& window, const Limits& limits) {
  const pb::Telemetry& telemetry = window.telemetry();
  if (telemetry.power_brake_share() >= limits.flag_share) return pb::POWER_BRAKE;
  if (telemetry.thermal_share() >= limits.flag_share) return pb::THERMAL_THROTTLE;
  const std::optional<double> limit_w =
      card.gpu.has_power_limit_w() ? card.gpu.power_limit_w() : proper_power_limit_w(card);
  const bool capped = telemetry.power_cap_share() >= limits.flag_share;
  const bool at_limit =
      limit_w && telemetry.has_power_w() ? telemetry.power_w() >= limits.at_cap_power * *limit_w : capped;
  if (at_limit) return std::nullopt;
  return capped ? pb::POWER_LIMIT : pb::LOW_CLOCK;
}

bool is_flag(pb::Code code) { return code == pb::POWER_BRAKE || code == pb::THERMAL_THROTTLE; }

double expected_clock_mhz(const Card& card, const pb::Result& soak, const std::string& load, pb::Code code) {
  const Limits& limits = card.test(soak).limits;
  double first_mhz = 0;
  std::vector<double> unflagged_mhz;
  for (const pb::Window& window : soak.windows()) {
    if (window.load() != load || !(window.clock_mhz() > 0)) continue;
    if (first_mhz == 0) first_mhz = window.clock_mhz();
    if (!is_flag(holder_of(card, window, limits).value_or(pb::POWER_LIMIT)))
      unflagged_mhz.push_back(window.clock_mhz());
  }
  if (!is_flag(code)) return first_mhz * (1 - limits.settling);
  if (!unflagged_mhz.empty()) return median(std::move(unflagged_mhz));
  // Held down from the start, so only the load's own short test shows what the card can do.
  const pb::Result* burst = find_result(card.gpu, load);
  return std::max(first_mhz * (1 - limits.settling),
                  burst != nullptr ? burst->clock_mhz() * limits.healthy_share : 0);
}

Decline find_decline(const Card& card, const pb::Result& soak, pb::Code code) {
  const Limits& limits = card.test(soak).limits;
  Decline decline;
  std::map<std::string, double> expected_mhz;
  for (const pb::Window& window : soak.windows()) {
    if (!(window.clock_mhz() > 0) || holder_of(card, window, limits) != code) continue;
    const auto [expected, is_new] = expected_mhz.try_emplace(window.load());
    if (is_new) expected->second = expected_clock_mhz(card, soak, window.load(), code);
    const double loss = 1 - window.clock_mhz() / expected->second;
    if (loss >= limits.warn) decline.dips.push_back({&window, expected->second, loss});
  }
  std::ranges::stable_sort(decline.dips, std::greater<>(), &Dip::loss);
  // One window alone fails no card, and counts only if the driver vouches for it.
  if (decline.dips.size() > 1) {
    decline.severity = by_size(decline.dips[1].loss, limits.warn, limits.fail);
  } else if (!decline.dips.empty() && is_flag(code)) {
    decline.severity = pb::WARN;
  }
  // Without the driver's word, it may only be a small card at its power cap.
  if (!decline.dips.empty() && !decline.dips.front().window->telemetry().has_power_cap_share())
    decline.severity = std::min(decline.severity, pb::WARN);
  return decline;
}

std::string course_of(const pb::Result& soak, const Decline& decline) {
  const Dip& worst = decline.dips.front();
  const pb::Telemetry& telemetry = worst.window->telemetry();
  const Dip& earliest =
      *std::ranges::min_element(decline.dips, {}, [](const Dip& dip) { return dip.window->seconds(); });
  return fmt::format(
      "In {} of the {} windows of {}, the first after {:.0f} s, the clock fell short: at worst {:.0f} MHz "
      "against its own {:.0f} in {}{}{}",
      decline.dips.size(), soak.windows_size(), soak.test(), earliest.window->seconds(),
      worst.window->clock_mhz(), worst.expected_mhz, worst.window->load(),
      telemetry.has_power_w() ? fmt::format(", {:.0f} W", telemetry.power_w()) : "",
      telemetry.has_temp_c() ? fmt::format(", {:.0f} °C", telemetry.temp_c()) : "");
}

struct Cause {
  pb::Code code;
  const char* reason;
  const char* action;
};

constexpr std::array<Cause, 4> soak_causes{{
    {pb::POWER_BRAKE, "with the power brake on",
     "Check this card's power cables, the power supplies and the BMC's event log."},
    {pb::THERMAL_THROTTLE, "thermally limited", "Check this card's airflow and heat sink."},
    {pb::POWER_LIMIT, "held by a power cap far below its limit",
     "Check the power cables and any cap that the BMC sets, then reset the card."},
    {pb::LOW_CLOCK, "and the driver gives no reason",
     "Look for a service that sets the clocks, and at the card's cooling; then test it again."},
}};

/// The finding that already has this cause. A dip that names none belongs to whatever slowed the soak.
pb::Finding* finding_with_cause(const Card& card, const pb::Result& soak, pb::Code code) {
  auto& findings = *card.gpu.mutable_findings();
  const auto found = std::ranges::find_if(findings, [&](const pb::Finding& finding) {
    const bool of_clock = std::ranges::count(soak_causes, finding.code(), &Cause::code) > 0;
    return finding.code() == code || (!is_flag(code) && (of_clock || finding.code() == pb::REGRESSION) &&
                                      std::ranges::count(finding.tests(), soak.test()) > 0);
  });
  return found == findings.end() ? nullptr : &*found;
}

void report_decline(const Card& card, const pb::Result& soak, const Cause& cause) {
  Decline decline = find_decline(card, soak, cause.code);
  // A repeat without the dip clears it.
  for (const pb::Result& other : soak.other_readings()) {
    if (other.excluded().empty())
      decline.severity = std::min(decline.severity, find_decline(card, other, cause.code).severity);
  }
  if (decline.severity == pb::PASS) return;
  const std::string course = fmt::format("{}, {}.", course_of(soak, decline), cause.reason);
  pb::Finding* finding = finding_with_cause(card, soak, cause.code);
  if (finding == nullptr) {
    finding = &(*card.gpu.add_findings() = make_finding(cause.code, decline.severity, course, cause.action));
  } else {
    *finding->mutable_message() += " " + course;
  }
  if (std::ranges::count(finding->tests(), soak.test()) == 0) finding->add_tests(soak.test());
  if (!finding->has_loss() || finding->severity() < decline.severity)
    finding->set_loss(decline.dips.front().loss);
  finding->set_severity(std::max(finding->severity(), decline.severity));
}

}  // namespace

void check_soak(const Card& card, const Peers& /*peers*/) {
  for (const pb::Result& result : card.gpu.results()) {
    if (result.windows().empty() || !result.excluded().empty()) continue;
    for (const Cause& cause : soak_causes) report_decline(card, result, cause);
  }
}

bool is_long_soak(const pb::Result& result) {
  // A soak of 30 s may end a batch early.
  constexpr double long_seconds = 29.5;
  return result.excluded().empty() && !result.windows().empty() &&
         result.windows().rbegin()->seconds() >= long_seconds;
}

}  // namespace fleetpeak::coordinator
