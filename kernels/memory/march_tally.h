// The patterns of `memory_pattern`, and what its records come to. Needs no GPU.
#pragma once

#include <array>
#include <span>
#include <string_view>

#include "kernels/memory/passes.h"
#include "kernels/runtime/measurement.h"

namespace fleetpeak::kernels {

struct NamedPattern {
  std::string_view name;
  Pattern words;
};

/// One round. The first gives every word a value of its own, so that two addresses of one cell show. Each
/// pair has every bit once set and once clear.
std::array<NamedPattern, 6> march_patterns(std::uint64_t salt);

/// A part of the tested memory that one launch marches over.
struct Piece {
  std::uint64_t first_word = 0;
  std::uint64_t words = 0;
};

class MarchTally {
 public:
  /// Takes the records of one march, one for each piece, which should have found `expected`.
  void check(std::span<const Piece> pieces, std::span<const MarchRecord> records,
             const NamedPattern& expected);
  /// `accesses` is how often the march moved each word.
  void time(std::span<const Piece> pieces, std::span<const MarchRecord> records, int accesses,
            double event_seconds);
  double seconds() const { return seconds_; }

  Measurement measurement() const;

 private:
  int checks_ = 0;
  int launches_ = 0;
  double bytes_ = 0;
  double seconds_ = 0;
  std::vector<double> event_ratios_;
  std::uint64_t wrong_words_ = 0;
  std::uint64_t wrong_bits_ = 0;
  std::string first_wrong_;
  bool sums_agree_ = true;
};

}  // namespace fleetpeak::kernels
