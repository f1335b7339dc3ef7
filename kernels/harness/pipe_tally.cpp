#include "kernels/harness/pipe_tally.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/statistics.h"

namespace fleetpeak::kernels {
namespace {

double nanoseconds_of(const SmRecord& record) {
  return record.end_ns > record.start_ns ? static_cast<double>(record.end_ns - record.start_ns) : 0;
}

bool can_be_timed(Launch launch) {
  std::set<int> sms;
  for (const SmRecord& record : launch) {
    if (record.sm == no_sm || record.sm != record.last_sm || nanoseconds_of(record) == 0) return false;
    sms.insert(record.sm);
  }
  return sms.size() == launch.size();
}

}  // namespace

std::uint64_t commonest_answer(Launch launch) {
  std::map<std::uint64_t, int> votes;
  for (const SmRecord& record : launch) ++votes[record.answer];
  return std::ranges::max_element(votes, {}, [](const auto& entry) { return entry.second; })->first;
}

double sm_seconds(Launch launch) {
  std::vector<double> seconds;
  for (const SmRecord& record : launch) seconds.push_back(nanoseconds_of(record) / 1e9);
  return median(std::move(seconds));
}

double launch_clock_mhz(Launch launch) {
  double cycles = 0;
  double nanoseconds = 0;
  for (const SmRecord& record : launch) {
    cycles += static_cast<double>(record.cycles);
    nanoseconds += nanoseconds_of(record);
  }
  return nanoseconds > 0 ? cycles / nanoseconds * 1e3 : 0;
}

void PipeTally::check(Launch launch, std::uint64_t expected, std::string_view source) {
  for (const SmRecord& record : launch) {
    ++answers_;
    const bool answered = record.sm != no_sm;
    if (answered && record.answer == expected) continue;
    if (answered) wrong_sms_.insert(record.sm);
    if (wrong_answers_++ > 0) continue;
    first_wrong_ = answered ? fmt::format("SM {} gave {:#018x}, and {} {:#018x}", record.sm, record.answer,
                                          source, expected)
                            : "a block gave none";
  }
}

std::optional<double> PipeTally::time(const std::vector<Launch>& batch) {
  std::vector<double> slowest_cycles;
  double cycles = 0;
  double nanoseconds = 0;
  for (const Launch launch : batch) {
    if (!can_be_timed(launch)) continue;
    const std::uint64_t span_ns = std::ranges::max(launch, {}, &SmRecord::end_ns).end_ns -
                                  std::ranges::min(launch, {}, &SmRecord::start_ns).start_ns;
    values_.push_back(ops_per_sm_ * static_cast<double>(launch.size()) / static_cast<double>(span_ns) / 1e3);
    // The launch waits for its slowest SM, and a slow SM must not look like another process.
    slowest_cycles.push_back(static_cast<double>(std::ranges::max(launch, {}, &SmRecord::cycles).cycles));
    for (const SmRecord& record : launch) {
      ops_per_clock_by_sm_[record.sm].push_back(ops_per_sm_ / static_cast<double>(record.cycles));
      cycles += static_cast<double>(record.cycles);
      nanoseconds += nanoseconds_of(record);
    }
  }
  if (slowest_cycles.empty()) return std::nullopt;
  cycles_ += cycles;
  nanoseconds_ += nanoseconds;
  // By way of cycles, so that a clock that moves during the batch does not look like one either.
  return static_cast<double>(batch.size()) * median(std::move(slowest_cycles)) * nanoseconds / cycles / 1e9;
}

Measurement PipeTally::measurement() const {
  Measurement result{.launches = static_cast<int>(values_.size()),
                     .verified = answers_ > 0 && wrong_answers_ == 0,
                     .wrong_sms = {wrong_sms_.begin(), wrong_sms_.end()}};
  if (wrong_answers_ > 0) {
    result.mismatch =
        fmt::format("{} of {} answers wrong; at the first, {}", wrong_answers_, answers_, first_wrong_);
  }
  if (values_.empty()) return result;
  result.value = median(values_);
  result.spread = robust_spread(values_);
  // Sums, in which the ticks of a coarse timer even out.
  result.clock_mhz = cycles_ / nanoseconds_ * 1e3;
  for (const auto& [sm, rates] : ops_per_clock_by_sm_) result.sms.push_back({sm, median(rates)});
  return result;
}

}  // namespace fleetpeak::kernels
