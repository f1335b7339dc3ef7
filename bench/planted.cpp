// Plants a rare fault in every unit at once, each on an SM of its own, and screens the first GPU, which must
// be a 9.0. Its arguments are the screen's seconds and how many draws of faults to try. Exits with 1 unless
// every fault is named and nothing else, and with 3 if there is no GPU to measure.
#include "tests/kernels/planted/planted.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "kernels/device.h"

namespace {

using namespace fleetpeak::kernels;

/// The length of the screen in `health`.
constexpr double health_seconds = 3;

bool finds_all(Device& device, double seconds, std::uint64_t draw) {
  const std::vector<screen::PlantedFault> faults = screen::plant_faults(draw);
  const auto run = [&](double length) {
    return device.run({.test = "screen", .seed = std::random_device()(), .seconds = length})
        .value()
        .screening.value();
  };
  const Screening whole = run(seconds);
  const Screening brief = run(health_seconds);
  fmt::print("Draw {}, seeds {:#x} and {:#x}, {} rounds\n{:<26}{:>4}{:>6}{:>12}{:>8}{:>9}{:>10}\n", draw,
             whole.seed, brief.seed, whole.rounds, "unit", "SM", "bits", "first at, s", "times", "repeats",
             "in health");
  std::size_t found = 0;
  std::size_t found_briefly = 0;
  for (const screen::PlantedFault& fault : faults) {
    const auto names_it = [&](const Miscount& miscount) {
      return miscount.launch.unit == fault.unit && miscount.sm == fault.sm;
    };
    const auto miscount = std::ranges::find_if(whole.miscounts, names_it);
    const bool in_health = std::ranges::any_of(brief.miscounts, names_it);
    found_briefly += in_health ? 1 : 0;
    fmt::print("{:<26}{:>4}{:>6}", fault.unit, fault.sm, fault.operand_bits);
    if (miscount == whole.miscounts.end()) {
      fmt::print("{:>12}\n", "MISSED");
      continue;
    }
    ++found;
    fmt::print("{:>12.2f}{:>8}{:>6}/{}{:>10}\n", miscount->at_seconds, miscount->times,
               miscount->wrong_repeats, miscount->repeats, in_health ? "yes" : "no");
  }
  const std::size_t others = whole.miscounts.size() - found + brief.miscounts.size() - found_briefly;
  fmt::print("{} of {} found in {:g} s, and {} in {:g} s; {} named wrongly\n", found, whole.units.size(),
             seconds, found_briefly, health_seconds, others);
  return found == whole.units.size() && whole.units_left_out.empty() && others == 0;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    Device device(0);
    bool met = true;
    for (int draw = 1; draw <= (argc > 2 ? std::stoi(argv[2]) : 1); ++draw)
      met &= finds_all(device, argc > 1 ? std::stod(argv[1]) : 30, draw);
    return met ? 0 : 1;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 3;
  }
}
