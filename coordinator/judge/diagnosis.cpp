#include "coordinator/judge/diagnosis.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/input.h"
#include "coordinator/judge/cooling.h"
#include "coordinator/judge/history.h"
#include "coordinator/judge/host_link.h"
#include "coordinator/judge/power.h"
#include "coordinator/words.h"

namespace fleetpeak::coordinator {
namespace {

// A quick test gets few samples and the flags lag, so the tests that suffered speak together.
double highest_share(const std::vector<Shortfall>& shortfalls, double (pb::Telemetry::*share)() const) {
  double highest = 0;
  for (const Shortfall& shortfall : shortfalls)
    highest = std::max(highest, flag_share(*shortfall.result, share));
  return highest;
}

// The power reading lags a short test, so a longer repeat says more.
const pb::Telemetry& fullest_telemetry(const pb::Result& result) {
  const pb::Result* fullest = &result;
  for (const pb::Result& other : result.other_readings()) {
    if (other.telemetry().power_w() > fullest->telemetry().power_w()) fullest = &other;
  }
  return fullest->telemetry();
}

const pb::Sighting* baseline_sighting(const Card& card, const pb::Result& result) {
  const auto past = static_cast<int>(result.baseline().past());
  return result.has_baseline() && past >= 0 && past < card.gpu.past_size() ? &card.gpu.past(past) : nullptr;
}

std::string how_much(const Card& card, const pb::Result& result, const Peers& peers) {
  const double least = card.test(result).limits.warn / 2;
  std::vector<std::string> gaps;
  if (result.has_share_of_peak()) gaps.push_back(percent(result.share_of_peak()) + " of rated");
  if (const std::optional<Norm>& norm = peers.group(card, result).speed) {
    const double gap = 1 - speed_of(result) / norm->centre;
    gaps.push_back(fmt::format("{} {}", gap >= least ? percent(gap) + " behind" : "no slower than its",
                               counted(norm->count - 1, "peer")));
  }
  if (const double before = result.baseline().value(); before > 0 && 1 - result.value() / before >= least) {
    const pb::Sighting* then = baseline_sighting(card, result);
    gaps.push_back(fmt::format("{} below its own {}{}", percent(1 - result.value() / before), figure(before),
                               then != nullptr ? " of " + then->started().substr(0, 10) : ""));
  }
  return fmt::format("{} is {}{}{}.", result.test(), figure(result.value(), result.unit()),
                     gaps.empty() ? "" : ": ", joined(gaps));
}

std::string whose(const Expectation& expected) {
  static const std::map<Reference, const char*> owners{{Reference::peers, "their"},
                                                       {Reference::leaders, "the fastest peers'"},
                                                       {Reference::history, "its earlier"},
                                                       {Reference::cap_floor, "a least"}};
  return owners.contains(expected.reference) ? owners.at(expected.reference) : "a healthy";
}

std::string clock_reason(const Card& card, pb::Code code, const std::vector<Shortfall>& shortfalls) {
  const pb::Telemetry& telemetry = fullest_telemetry(*shortfalls.front().result);
  const std::string heat = telemetry.has_temp_c() ? fmt::format(" at {:.0f} °C", telemetry.temp_c()) : "";
  const std::string draw = telemetry.has_power_w() ? fmt::format(" at {:.0f} W", telemetry.power_w()) : "";
  const double proper_w = proper_power_limit_w(card).value_or(0);
  switch (code) {
    case pb::POWER_BRAKE:
      return fmt::format(", with the power brake on for {} of the test",
                         percent(highest_share(shortfalls, &pb::Telemetry::power_brake_share)));
    case pb::THERMAL_THROTTLE:
      return fmt::format(", thermally limited for {} of the test{}",
                         percent(highest_share(shortfalls, &pb::Telemetry::thermal_share)), heat);
    case pb::POWER_LIMIT:
      if (const std::optional<LoweredLimit> lowered = lowered_power_limit(card)) {
        return fmt::format(", held by a {} of {:.0f} W, lowered from {:.0f}", lowered->name(), lowered->watts,
                           lowered->proper_w);
      }
      if (is_module_at_limit(card, telemetry)) {
        return fmt::format(", held by its module's power cap of {:.0f} W, of which the card drew {:.0f}",
                           card.gpu.module_power_limit_w(), telemetry.power_w());
      }
      return fmt::format(", held by its power cap of {:.0f} W{}{}", proper_w, draw,
                         heat.empty() ? "" : " and" + heat);
    case pb::LOW_CLOCK:
      if (has_set_clock(card, *shortfalls.front().result)) {
        return card.gpu.has_application_clock_mhz() &&
                       card.gpu.application_clock_mhz() < card.gpu.max_clock_mhz()
                   ? fmt::format(", held by application clocks of {:.0f} MHz",
                                 card.gpu.application_clock_mhz())
                   : ", held by application clocks or locked clocks";
      }
      return fmt::format(
          "{}{}, and {}", draw, draw.empty() || heat.empty() ? heat : " and" + heat,
          telemetry.has_thermal_share() ? "the driver gives no reason" : "the data give no reason");
    default:
      return "";
  }
}

std::string evidence(const Card& card, pb::Code code, const std::vector<Shortfall>& shortfalls,
                     const Peers& peers) {
  const Shortfall& worst = shortfalls.front();
  const pb::Result& result = *worst.result;
  const Expectation& expected = worst.expected;
  const std::optional<double> mhz = clock_of(card, result);
  if (worst.factor == Factor::clock) {
    const bool rate_normal =
        result.has_ops_per_clock_per_sm() &&
        std::ranges::none_of(find_shortfalls(card, result, peers),
                             [](const Shortfall& other) { return other.factor == Factor::rate; });
    return fmt::format(" {} is {:.0f} MHz against {} {:.0f}{}.{}",
                       rate_normal ? "Work per clock is normal; the clock" : "The clock", *mhz,
                       whose(expected), *expected.clock_mhz, clock_reason(card, code, shortfalls),
                       code == pb::THERMAL_THROTTLE ? hot_part(result.telemetry()) : "");
  }
  if (worst.factor == Factor::rate) {
    const bool table = expected.reference == Reference::table;
    return fmt::format(" Each SM does {} operations per clock against {} {}, at {:.0f} MHz.",
                       figure(*rate_of(card, result)), table ? "the table's" : whose(expected),
                       figure(table ? result.table_ops_per_clock_per_sm() : *expected.rate), mhz.value_or(0));
  }
  if (expected.reference == Reference::own_factors) {
    return fmt::format(" Its own work per clock, SMs and clock should give {}.", figure(expected.speed));
  }
  if (card.test(result).is(TestKind::host_link) && !copies_over_pcie(card))
    return " These copies do not go over PCIe, but over NVLink-C2C or through shared memory.";
  if (const pb::Telemetry& link = result.telemetry(); link.has_pcie_width()) {
    const unsigned generation = std::max(card.gpu.max_pcie_generation(), link.pcie_generation());
    const unsigned width = peers.expected_link(card).width;
    const std::string ran =
        fmt::format(" Its link ran at PCIe {} x{}", link.pcie_generation(), link.pcie_width());
    if (link.pcie_generation() < generation || link.pcie_width() < width)
      return fmt::format("{}, and should run at PCIe {} x{}.", ran, generation, width);
    return fmt::format(
        "{}, as it should{}.", ran,
        card.gpu.has_host_pcie_width() ? "" : "; the bridges behind it are hidden, and may be slower");
  }
  if (code == pb::SLOW_MEMORY && card.gpu.has_memory_clock_mhz()) {
    return fmt::format(" No fault of the SM clock explains it; the memory reports {:.0f} MHz on {} bits.",
                       card.gpu.memory_clock_mhz(), card.gpu.memory_bus_bits());
  }
  return mhz ? fmt::format(" Its clock of {:.0f} MHz does not explain that.", *mhz) : "";
}

// Of a figure that is not the peak or a share of it by the policy, and so is not plain from the rest.
std::string healthy_figure(const Card& card, const Shortfall& worst) {
  const TestStandard& test = card.test(*worst.result);
  if (worst.expected.reference != Reference::table || test.healthy == nullptr ||
      worst.result->has_ops_per_clock_per_sm() || test.is(TestKind::pipe)) {
    return "";
  }
  return fmt::format(" Sound cards{} reach {}.", test.healthy->borrowed ? " of its family" : "",
                     figure(worst.expected.speed));
}

std::string doubt(const Shortfall& worst) {
  if (worst.witness) return worst.witness->text();
  if (worst.foreign_kernel) return " Another tool's kernel may be what is slow, so this fails no card.";
  const Expectation& expected = worst.expected;
  const pb::Verdict limit = worst.factor == Factor::rate    ? expected.rate_at_worst
                            : worst.factor == Factor::clock ? expected.clock_at_worst
                                                            : expected.other_at_worst;
  if (expected.reference == Reference::leaders) {
    return fmt::format(" The model's cards are split: the fastest quarter are {} ahead of it.",
                       percent(1 / (1 - worst.loss) - 1));
  }
  if (expected.reference == Reference::cap_floor) return " Even its power cap should leave it more.";
  if (expected.least_gap > 0 && expected.reference == Reference::table) return " Its link is not known.";
  return expected.reference == Reference::table &&
                 (limit == pb::WARN || expected.allowance->at_worst == pb::WARN)
             ? " The table's figure is unconfirmed, so it fails no card."
             : "";
}

std::string next_step(const Card& card, pb::Code code, const Shortfall& worst) {
  if (worst.severity == pb::NOTE) return "Nothing for this card. Send the report to fleetpeak's maintainers.";
  if (worst.witness && worst.witness->at_worst() == pb::WARN) {
    return worst.witness->test.empty() || worst.witness->reading != nullptr
               ? "Check the cards with another tool, and send the report to fleetpeak's maintainers."
               : "Install cuBLASLt on the node if it is missing, and test it again.";
  }
  if (!card.run.imported_from().empty() && worst.expected.reference == Reference::table &&
      card.test(*worst.result).is(TestKind::pipe) && (code == pb::LOW_RATE || code == pb::SLOW)) {
    return "Run fleetpeak on this node. A test with a pipe's name is held to the pipe's peak: if this is a "
           "library's "
           "figure, name it gemm_fp32 or the like, and any other tool's by a name of its own.";
  }
  switch (code) {
    case pb::POWER_BRAKE:
      return "Check this card's power cables, the power supplies and the BMC's event log.";
    case pb::THERMAL_THROTTLE:
      return "Check this card's airflow and heat sink.";
    case pb::POWER_LIMIT:
      if (const std::optional<LoweredLimit> lowered = lowered_power_limit(card)) return lowered->remedy();
      if (is_module_at_limit(card, fullest_telemetry(*worst.result)))
        return "Look for other load on the module's processor, and test it again when the node is idle.";
      return is_at_power_cap(card, *worst.result) ? "It needs more power per clock than it should. Check its "
                                                    "cooling; if that is sound, return the card."
                                                  : "The cap binds below the limit. Check the power cables "
                                                    "and any cap that the BMC sets, then reset the card.";
    case pb::LOW_CLOCK:
      if (has_set_clock(card, *worst.result))
        return "Reset the clocks with nvidia-smi -rac and -rgc, and look for the service that sets them.";
      return "Look for locked or application clocks with nvidia-smi -q -d CLOCK, then reset the card and "
             "test it again.";
    case pb::LOW_RATE:
      return worst.expected.reference == Reference::peers
                 ? "Compare its VBIOS and part number with its peers'; if they match, return the card."
                 : "Check its part number and VBIOS: it may be a cut-down variant, or the table may be "
                   "wrong. "
                   "If it is the part that you ordered, return it.";
    case pb::SLOW_MEMORY:
      return "Check its memory clock and temperature with nvidia-smi -q; if they are normal, return the "
             "card.";
    case pb::SLOW_HOST_LINK:
      if (!copies_over_pcie(card)) {
        return "Check for other load on the host, that the job has the memory of the card's own processor, "
               "and "
               "nvidia-smi c2c --status.";
      }
      return "Check for other load on the host, and that the job has the card's NUMA node; then reseat the "
             "card or its riser.";
    case pb::REGRESSION:
      return "Undo what changed, if anything did, and test it again. 'fleetpeak history " + card.gpu.uuid() +
             "' shows the trend.";
    default:
      return card.run.imported_from().empty()
                 ? "Run the health suite on it while the node is idle; if it stays behind, return the card."
                 : "Run fleetpeak on this node, which measures the factors apart.";
  }
}

void add_targets(const Card& card, const std::vector<Shortfall>& shortfalls, pb::Finding& finding) {
  for (const Shortfall& shortfall : shortfalls) {
    const pb::Result& result = *shortfall.result;
    // A kernel that is in doubt may never reach the figure, and another tool's is not run again.
    if (shortfall.witness || !card.run.imported_from().empty()) continue;
    const bool counted = shortfall.factor == Factor::rate && result.has_ops_per_clock_per_sm();
    const double least = (counted ? result.ops_per_clock_per_sm() : result.value()) / (1 - shortfall.loss) *
                         (1 - shortfall.allowed);
    pb::Target& target =
        add_target(finding, result, counted ? pb::Target::WORK_PER_CLOCK : pb::Target::VALUE, least);
    const Reference reference = shortfall.expected.reference;
    if (target.figure() == least) {
      target.set_unless_capped(!counted && card.test(result).follows_clock() &&
                               !is_at_power_cap(card, result) && reference != Reference::peers &&
                               reference != Reference::history);
    }
  }
}

}  // namespace

pb::Code clock_cause(const Card& card, const std::vector<Shortfall>& shortfalls) {
  const pb::Result& worst = *shortfalls.front().result;
  const auto flagged = [&](double (pb::Telemetry::*share)() const) {
    return highest_share(shortfalls, share) >= card.test(worst).limits.flag_share;
  };
  if (flagged(&pb::Telemetry::power_brake_share)) return pb::POWER_BRAKE;
  if (flagged(&pb::Telemetry::thermal_share)) return pb::THERMAL_THROTTLE;
  if (has_set_clock(card, worst)) return pb::LOW_CLOCK;
  if (flagged(&pb::Telemetry::power_cap_share) || is_at_power_cap(card, worst)) return pb::POWER_LIMIT;
  return pb::LOW_CLOCK;
}

std::string other_readings_text(const Card& card, const pb::Result& result) {
  if (result.other_readings().empty())
    return card.run.imported_from().empty() ? " It was measured only once." : "";
  std::map<unsigned, std::string> by_attempt{{result.attempt(), figure(result.value())}};
  for (const pb::Result& other : result.other_readings())
    by_attempt.emplace(other.attempt(), figure(other.value()));
  std::vector<std::string> figures;
  figures.reserve(by_attempt.size());
  for (const auto& [attempt, text] : by_attempt) figures.push_back(text);
  return fmt::format(" Its readings were {}.", joined(figures, ", then "));
}

pb::Finding diagnose(const Card& card, pb::Code code, const std::vector<Shortfall>& shortfalls,
                     const Peers& peers) {
  const Shortfall& worst = shortfalls.front();
  std::vector<std::string> tests;
  for (const Shortfall& shortfall : shortfalls) {
    if (std::ranges::count(tests, shortfall.result->test()) == 0) tests.push_back(shortfall.result->test());
  }
  // So that the witness is measured again too, before a card fails on its word.
  std::vector<std::string> named = tests;
  for (const Shortfall& shortfall : shortfalls) {
    if (shortfall.witness && shortfall.witness->says > SecondWitness::Says::sound &&
        std::ranges::count(named, shortfall.witness->test) == 0)
      named.push_back(shortfall.witness->test);
  }
  std::string message = how_much(card, *worst.result, peers) + healthy_figure(card, worst) +
                        evidence(card, code, shortfalls, peers) + other_readings_text(card, *worst.result) +
                        doubt(worst);
  if (const pb::Sighting* then = baseline_sighting(card, *worst.result)) {
    const std::vector<std::string> changes =
        changes_between(*then, sighting_of(card.run, card.node, card.gpu));
    if (!changes.empty()) {
      message += fmt::format(" Changed since: {}.", joined(changes, "; "));
    } else if (code == pb::REGRESSION) {
      message += " Its driver, VBIOS, slot, power limit and ECC mode have not changed.";
    }
  }
  if (tests.size() > 1) message += fmt::format(" Also slow: {}.", listed({tests.begin() + 1, tests.end()}));
  pb::Finding finding = make_finding(code, worst.severity, message, next_step(card, code, worst), named);
  finding.set_loss(worst.loss);
  add_targets(card, shortfalls, finding);
  return finding;
}

}  // namespace fleetpeak::coordinator
