#include "kernels/memory/march_tally.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/statistics.h"
#include "kernels/memory/pass_tally.h"
#include "kernels/runtime/checksum.h"

namespace fleetpeak::kernels {

std::array<NamedPattern, 6> march_patterns(std::uint64_t salt) {
  constexpr std::uint64_t alternating = 0x5555555555555555;
  return {{{"address", {golden, salt}},
           {"inverted address", {0 - golden, ~salt}},
           {"all-zeros", {0, 0}},
           {"all-ones", {0, ~std::uint64_t{0}}},
           {"0x55", {0, alternating}},
           {"0xaa", {0, ~alternating}}}};
}

void MarchTally::check(std::span<const Piece> pieces, std::span<const MarchRecord> records,
                       const NamedPattern& expected) {
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    ++checks_;
    const auto& [found, wrong_bits] = records[i];
    const Pattern own = expected.words.from(pieces[i].first_word);
    const std::uint64_t words = pieces[i].words;
    const auto sum_of_indices = static_cast<std::uint64_t>(__uint128_t{words} * (words - 1) / 2);
    sums_agree_ &= found.sum == sum_of_indices * own.step + words * (own.first + 2);
    if (found.wrong_words > 0 && wrong_words_ == 0) {
      first_wrong_ = fmt::format("byte {:#x} of the tested memory, under the {} pattern",
                                 (pieces[i].first_word + ~found.not_first_wrong_word) * sizeof(std::uint64_t),
                                 expected.name);
    }
    wrong_words_ += found.wrong_words;
    wrong_bits_ |= wrong_bits;
  }
}

void MarchTally::time(std::span<const Piece> pieces, std::span<const MarchRecord> records, int accesses,
                      double event_seconds) {
  double words = 0;
  std::vector<double> seconds_per_word;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    words += static_cast<double>(pieces[i].words);
    // The smaller pieces at the end are too short to time.
    if (const double seconds = pass_seconds(records[i].pass);
        seconds > 0 && pieces[i].words == pieces[0].words) {
      seconds_per_word.push_back(seconds / static_cast<double>(pieces[i].words));
    }
  }
  launches_ += static_cast<int>(pieces.size());
  bytes_ += words * sizeof(std::uint64_t) * accesses;
  seconds_ += event_seconds;
  // By the fastest piece: on a shared card, most are switched out at some point.
  if (!seconds_per_word.empty())
    event_ratios_.push_back(event_seconds / (words * std::ranges::min(seconds_per_word)));
}

Measurement MarchTally::measurement() const {
  Measurement result{.launches = launches_, .verified = checks_ > 0 && wrong_words_ == 0 && sums_agree_};
  if (wrong_words_ > 0) {
    result.mismatch =
        fmt::format("{} {} in bits {:#018x}, the first at {}", wrong_words_,
                    wrong_words_ == 1 ? "word differs" : "words differ", wrong_bits_, first_wrong_);
  } else if (!sums_agree_) {
    // A march that read nothing would find nothing wrong.
    result.mismatch = "the words that were read do not add up to those that were written";
  }
  if (seconds_ > 0) result.value = bytes_ / seconds_ / 1e9;
  if (!event_ratios_.empty()) result.event_ratio = median(event_ratios_);
  return result;
}

}  // namespace fleetpeak::kernels
