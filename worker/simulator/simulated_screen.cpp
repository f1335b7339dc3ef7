#include "worker/simulator/simulated_screen.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <set>

#include "catalog/screen.h"
#include "kernels/catalog/catalog.h"
#include "kernels/screen/unit_names.h"

namespace fleetpeak::worker {
namespace {

// Estimates.
constexpr double cycles_per_round = 2e7;
constexpr double cycles_per_launch = 2e5;
constexpr double scalar_ops_per_clock = 32;
// A faulty unit is wrong in the launches whose seeds have these bits as the card has them.
constexpr std::uint64_t trigger_bits = 0xff;
// A replay has to last this long to meet a passing fault again.
constexpr double passing_fault_seconds = 600;

double operations_of_launch(const Slot& slot, const std::string& unit) {
  const TestInfo* test = find_test(unit);
  double per_clock = scalar_ops_per_clock;
  if (test != nullptr && slot.kind.pipes.contains(test->pipe))
    per_clock = slot.kind.pipes.at(test->pipe).ops_per_clock_per_sm * (test->is_sparse ? 2 : 1);
  return per_clock * cycles_per_launch * slot.sms();
}

std::vector<std::uint64_t> rounds_with_digests(std::uint64_t rounds) {
  const std::set<std::uint64_t> all{1, std::max<std::uint64_t>(1, std::bit_floor(rounds) / 2),
                                    std::bit_floor(rounds)};
  return {all.begin(), all.end()};
}

void add_miscount(const Slot& slot, const Fault& fault, const std::string& unit,
                  kernels::Screening& screening) {
  const std::uint64_t trigger = slot.dice.of("trigger").bits() & trigger_bits;
  const bool passing = fault.cause == Cause::passing;
  const std::optional<kernels::UnitLaunch>& replay = screening.replay;
  if (replay &&
      ((replay->seed & trigger_bits) != trigger || (passing && screening.seconds < passing_fault_seconds)))
    return;
  Dice dice = slot.dice.of(screening.seed).of(unit);
  const std::uint64_t seed = (dice.bits() & ~trigger_bits) | trigger;
  const double seconds = replay && !passing ? 0 : dice.uniform() * screening.seconds;
  screening.miscounts.push_back({.launch = replay.value_or(kernels::UnitLaunch{unit, seed}),
                                 .sm = slot.weak_sm(),
                                 .at_seconds = seconds,
                                 .at_full_load = static_cast<std::int64_t>(seconds) % 2 == 0,
                                 .times = passing  ? 1
                                          : replay ? screening.rounds
                                                   : 1 + screening.rounds / (trigger_bits + 1),
                                 .repeats = kernels::repeats_of_a_miscount,
                                 .wrong_repeats = passing ? 0 : kernels::repeats_of_a_miscount});
}

void add_unit(const Slot& slot, const std::string& name, kernels::Screening& screening) {
  int miscounts = 0;
  Dice answers = Dice(screening.seed).of(name).of(slot.kind.cc);
  for (const Fault& fault : slot.host.faults) {
    if (fault.kind != pb::WRONG_RESULT || !slot.touches(fault, screen_test()) ||
        (!fault.unit.empty() && fault.unit != name))
      continue;
    if (fault.cause == Cause::all_sms) {
      answers = slot.dice.of(answers.bits());
    } else if (miscounts++ < kernels::most_miscounts_in_unit) {
      add_miscount(slot, fault, name, screening);
    }
  }
  kernels::ScreenedUnit& unit = screening.units.emplace_back();
  unit.name = name;
  unit.operations = operations_of_launch(slot, name) * static_cast<double>(screening.rounds);
  for (const std::uint64_t round : screening.digest_rounds) unit.digests.push_back(answers.of(round).bits());
}

}  // namespace

std::optional<kernels::Measurement> simulated_screen(const Slot& slot, const kernels::Request& request,
                                                     double clock_mhz) {
  std::vector<std::string> units = kernels::screen_units(slot.kind.cc);
  if (request.replay)
    std::erase_if(units, [&](const std::string& unit) { return unit != request.replay->unit; });
  if (units.empty()) return std::nullopt;

  const double rounds =
      request.seconds * clock_mhz * 1e6 / (request.replay ? cycles_per_launch : cycles_per_round);
  kernels::Screening screening{.seed = request.seed,
                               .compiler = "simulator",
                               .seconds = request.seconds,
                               .rounds = std::max<std::uint64_t>(1, static_cast<std::uint64_t>(rounds)),
                               .full_load_clock_mhz = clock_mhz,
                               .replay = request.replay};
  if (request.seconds > 1) screening.light_load_clock_mhz = slot.kind.card.max_clock_mhz();
  if (!request.replay) screening.digest_rounds = rounds_with_digests(screening.rounds);
  for (const std::string& unit : units) {
    const std::optional<kernels::Kernel> kernel =
        has_trait(unit, &TestInfo::on_tensor_cores) ? kernels::find_kernel(unit, slot.kind.cc) : std::nullopt;
    if (kernel && !kernels::may_screen_on(*kernel, request) &&
        slot.kind.pipes.contains(find_test(unit)->pipe)) {
      screening.units_left_out.push_back(unit);
    } else {
      add_unit(slot, unit, screening);
    }
  }
  std::ranges::stable_sort(screening.miscounts, {}, &kernels::Miscount::at_seconds);

  kernels::Measurement measured{.verified = screening.miscounts.empty()};
  for (const kernels::ScreenedUnit& unit : screening.units) measured.value += unit.operations / 1e12;
  if (!measured.verified) {
    const kernels::UnitLaunch& first = screening.miscounts.front().launch;
    measured.wrong_sms = {slot.weak_sm()};
    measured.mismatch = fmt::format("outvoted in {} with seed {}", first.unit, seed_text(first.seed));
  }
  measured.screening = std::move(screening);
  return measured;
}

}  // namespace fleetpeak::worker
