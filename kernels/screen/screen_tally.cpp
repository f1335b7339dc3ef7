#include "kernels/screen/screen_tally.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <climits>

#include "kernels/runtime/checksum.h"

namespace fleetpeak::kernels {
namespace {

std::string miscount_text(const Miscount& miscount) {
  return fmt::format(
      "{} in the unit {} with seed {:016x}, and again in {} of {} repeats",
      miscount.sm ? fmt::format("SM {} was outvoted", *miscount.sm) : "the SMs had no majority",
      miscount.launch.unit, miscount.launch.seed, miscount.wrong_repeats, miscount.repeats);
}

std::size_t sms_in(Launch launch) {
  std::set<int> sms;
  for (const SmRecord& record : launch) sms.insert(record.sm);
  return sms.size() - sms.count(no_sm);
}

}  // namespace

Vote vote_on(Launch launch) {
  const std::uint64_t commonest = commonest_answer(launch);
  if (std::ranges::count(launch, no_sm, &SmRecord::sm) > 0 ||
      2 * std::ranges::count(launch, commonest, &SmRecord::answer) <= std::ssize(launch))
    return {};
  Vote vote{commonest};
  for (const SmRecord& record : launch) {
    if (record.answer != commonest) vote.outvoted.insert(record.sm);
  }
  return vote;
}

bool ScreenTally::count(const CountedLaunch& launch) {
  const Vote vote = vote_on(launch.records);
  screening_.units[launch.unit].operations += launch.operations * static_cast<double>(launch.records.size());
  first_rounds_.try_emplace(launch.unit, screening_.rounds);
  digests_[launch.unit] = mix(digests_[launch.unit] + golden + vote.answer.value_or(0));
  if (sms_in(launch.records) == static_cast<std::size_t>(sms_)) ++whole_launches_;
  if (const double mhz = launch_clock_mhz(launch.records); mhz > 0) {
    // By their length, since the timer's tick is long against the shortest launches.
    MeanClock& clock = launch.at_full_load ? full_ : light_;
    const auto weight = static_cast<double>(launch.records.front().cycles);
    clock.mhz += mhz * weight;
    clock.weight += weight;
  }

  const std::size_t known = screening_.miscounts.size();
  if (!vote.answer) note_miscount(launch, std::nullopt);
  for (const int sm : vote.outvoted) note_miscount(launch, sm);
  if (screening_.miscounts.size() == known) return false;
  first_repeated_ = known;
  repeated_answer_ = vote.answer;
  return true;
}

void ScreenTally::note_miscount(const CountedLaunch& launch, std::optional<int> sm) {
  if (sm) wrong_sms_.insert(*sm);
  const std::string& unit = screening_.units[launch.unit].name;
  std::vector<Miscount>& miscounts = screening_.miscounts;
  const auto known = std::ranges::find_if(
      miscounts, [&](const Miscount& miscount) { return miscount.sm == sm && miscount.launch.unit == unit; });
  if (known != miscounts.end()) {
    ++known->times;
  } else if (std::ranges::count(miscounts, unit, [](const Miscount& other) { return other.launch.unit; }) <
             most_miscounts_in_unit) {
    miscounts.push_back({{unit, launch.seed}, sm, launch.at_seconds, launch.at_full_load, 1});
  }
}

void ScreenTally::count_repeat(Launch records) {
  for (Miscount& miscount : std::span(screening_.miscounts).subspan(first_repeated_)) {
    const auto is_wrong = [&](const SmRecord& record) {
      return record.sm == miscount.sm && record.answer != repeated_answer_;
    };
    ++miscount.repeats;
    if (miscount.sm ? std::ranges::any_of(records, is_wrong) : !vote_on(records).answer)
      ++miscount.wrong_repeats;
  }
}

void ScreenTally::end_round() {
  const std::uint64_t round = screening_.rounds++;
  if (screening_.replay) return;
  const auto keep = [](std::vector<std::uint64_t>& kept, std::uint64_t latest) {
    if (kept.size() == 3) kept.erase(kept.begin() + 1);
    kept.push_back(latest);
  };
  const bool is_due = std::has_single_bit(screening_.rounds);
  if (is_due) keep(screening_.digest_rounds, screening_.rounds);
  for (const auto& [unit, first_round] : first_rounds_) {
    if (first_round == 0 ? is_due : first_round == round)
      keep(screening_.units[unit].digests, digests_[unit]);
  }
}

Measurement ScreenTally::measurement(double seconds, int turns) const {
  Measurement result{.launches = static_cast<int>(std::min<std::uint64_t>(whole_launches_, INT_MAX)),
                     .verified = screening_.rounds > 0 && is_right(),
                     .wrong_sms = {wrong_sms_.begin(), wrong_sms_.end()},
                     .screening = screening_};
  for (const ScreenedUnit& unit : screening_.units) result.value += unit.operations / 1e12;
  if (!is_right()) result.mismatch = miscount_text(screening_.miscounts.front());
  result.screening->seconds = seconds;
  result.screening->turns = turns;
  result.screening->full_load_clock_mhz = full_.mean();
  result.screening->light_load_clock_mhz = light_.mean();
  return result;
}

}  // namespace fleetpeak::kernels
