// What `screen` found on one card. Plain C++.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace fleetpeak::kernels {

/// One launch of one unit. Its seed gives all of its operands, so it can be run again at any time.
struct UnitLaunch {
  std::string unit;
  std::uint64_t seed = 0;
};

struct ScreenedUnit {
  std::string name;
  /// Of all SMs together.
  double operations = 0;
  /// One for each of `Screening::digest_rounds`. A unit that sat out the turns in a soak has only the first.
  std::vector<std::uint64_t> digests;
};

/// An SM that was outvoted in a unit, and the first launch in which it was.
struct Miscount {
  UnitLaunch launch;
  /// Absent where no answer had a majority of the SMs.
  std::optional<int> sm;
  /// Of the screen's own time.
  double at_seconds = 0;
  bool at_full_load = false;
  /// The launches of this unit in which it was outvoted, without the repeats.
  std::uint64_t times = 0;
  /// The first of them was run again at once so many times, and so many of those were wrong again.
  int repeats = 0;
  int wrong_repeats = 0;
};

struct Screening {
  std::uint64_t seed = 0;
  /// What compiled the kernels, as in "CUDA 13.0", and those that stand in for the chip's own. Other machine
  /// code may give other digests.
  std::string compiler;
  /// The time for which it loaded the card, and the turns that it took with a soak.
  double seconds = 0;
  int turns = 0;
  /// A round launches every unit.
  std::uint64_t rounds = 0;
  /// The rounds after which the digests were taken: 1, and the last two powers of two. So cards that got
  /// unequally far have a digest in common.
  std::vector<std::uint64_t> digest_rounds;
  std::vector<ScreenedUnit> units;
  /// Units of this chip that did not run: the build lacks them, or their kernel had failed on this card.
  std::vector<std::string> units_left_out;
  /// In the order in which they showed, and at most `most_miscounts_in_unit` of each unit.
  std::vector<Miscount> miscounts;
  /// As the SMs counted them. Absent for a phase that it did not come to.
  std::optional<double> full_load_clock_mhz;
  std::optional<double> light_load_clock_mhz;
  /// It ran nothing but this launch, over and over, and has no digests.
  std::optional<UnitLaunch> replay;
};
/// More than the few that are sure to be the card's fault, and few enough for a report when all units have
/// them.
inline constexpr int most_miscounts_in_unit = 5;
inline constexpr int repeats_of_a_miscount = 10;

}  // namespace fleetpeak::kernels
