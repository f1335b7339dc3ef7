#include "kernels/memory/pass_tally.h"

#include <fmt/format.h>

#include "common/statistics.h"
#include "kernels/runtime/checksum.h"

namespace fleetpeak::kernels {

double pass_seconds(const PassRecord& record) {
  const std::uint64_t start_ns = ~record.not_start_ns;
  return record.end_ns > start_ns ? static_cast<double>(record.end_ns - start_ns) / 1e9 : 0;
}

std::uint64_t pattern_sum(std::uint64_t words, std::uint64_t salt) {
  const auto sum_of_indices = static_cast<std::uint64_t>(__uint128_t{words} * (words - 1) / 2);
  return sum_of_indices * golden + words * salt;
}

void PassTally::check(const PassRecord& record, std::size_t bytes, std::uint64_t salt, std::size_t passes) {
  ++checks_;
  if (!mismatch_.empty()) return;
  if (record.wrong_words > 0) {
    mismatch_ = fmt::format("{} {}, the first at byte {:#x}", record.wrong_words,
                            record.wrong_words == 1 ? "word differs" : "words differ",
                            ~record.not_first_wrong_word * sizeof(std::uint64_t));
  } else if (record.sum != passes * pattern_sum(bytes / sizeof(std::uint64_t), salt)) {
    // A pass that read nothing would find nothing wrong.
    mismatch_ = "the words that were read do not add up to those that were written";
  }
}

void PassTally::time(std::size_t bytes_moved, double seconds) {
  if (seconds > 0) values_.push_back(static_cast<double>(bytes_moved) / seconds / 1e9);
}

Measurement PassTally::measurement() const {
  Measurement result{.launches = static_cast<int>(values_.size()),
                     .verified = checks_ > 0 && mismatch_.empty(),
                     .mismatch = mismatch_};
  if (values_.empty()) return result;
  result.value = median(values_);
  result.spread = robust_spread(values_);
  return result;
}

}  // namespace fleetpeak::kernels
