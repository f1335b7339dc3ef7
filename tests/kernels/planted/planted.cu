#include <algorithm>
#include <numeric>
#include <random>
#include <tuple>

#include "kernels/runtime/runtime.h"
#include "kernels/screen/units/lists.cuh"
#include "tests/kernels/planted/planted.h"

namespace fleetpeak::kernels::screen {

/// The bits that must match in one word of the operands.
struct Trigger {
  Word chosen;
  Word values;
};

/// Instructions with one, two and more words of operands each have triggers of their own, one after the
/// other.
FLEETPEAK_SHARED constexpr int first_trigger(int words) { return words * (words - 1) / 2; }
constexpr int most_words = 6;
constexpr int most_halves = 3;

struct Fault {
  Trigger of_words[first_trigger(most_words + 1)];
  Trigger of_halves[first_trigger(most_halves + 1)];
  Word flipped_bit;
  int sm;
};

template <class Definition>
__constant__ Fault fault_of;

struct Spoiled {
  template <class Operand>
  __device__ __forceinline__ static void compare(const Trigger*& trigger, Operand operand, bool& matches) {
    matches &= (static_cast<Word>(operand) & trigger->chosen) == trigger->values;
    ++trigger;
    if constexpr (sizeof(Operand) == 8) compare(trigger, static_cast<Word>(operand >> 32), matches);
  }

  template <class Definition, class First, class... Others>
  __device__ __forceinline__ static Word result(Word computed, First first, Others... others) {
    const Fault& fault = fault_of<Definition>;
    constexpr int bytes = (sizeof(First) + ... + sizeof(Others));
    const Trigger* trigger = sizeof(First) == 2 ? fault.of_halves + first_trigger(bytes / 2)
                                                : fault.of_words + first_trigger(bytes / 4);
    bool matches = true;
    compare(trigger, first, matches);
    (compare(trigger, others, matches), ...);
    // As PTX, which takes the fewest instructions. Each one slows the screen, and so hides faults.
    Word flip;
    asm("{ .reg .b32 sm; .reg .pred p; mov.u32 sm, %%smid; setp.eq.s32 p, sm, %1; selp.b32 %0, %2, 0, p; }"
        : "=r"(flip)
        : "r"(fault.sm), "r"(fault.flipped_bit));
    asm("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p xor.b32 %0, %0, %1; }"
        : "+r"(computed)
        : "r"(flip), "r"(Word{matches}));
    return computed;
  }
};

namespace {

/// A unit's kernel, and the variable that holds its fault.
struct PlantedUnit {
  Unit unit;
  const void* fault;
};

template <class... Definitions>
void add_units(UnitList<Definitions...> /*list*/, std::vector<PlantedUnit>& to) {
  (to.push_back({unit_of<Definitions, Spoiled>(), &fault_of<Definitions>}), ...);
}

std::vector<PlantedUnit> planted_units() {
  std::vector<PlantedUnit> units;
  std::apply(
      [&](auto... lists) { (add_units(lists, units), ...); },
      std::tuple<UnitsFrom60<Spoiled>, UnitsFrom75, UnitsFrom80, UnitsFrom89, UnitsFrom90, UnitsOf90Alone>());
  return units;
}

bool is_planted = false;

int operand_bits_for(std::string_view unit) {
  for (const char* const part : {"cache", "copy", "cluster_memory", "tensor_", "mma_sync"}) {
    if (unit.find(part) != std::string_view::npos) return 20;
  }
  return 28;
}

void draw_triggers(Trigger* all, int words, int width, int bits, std::mt19937_64& dice) {
  std::vector<int> places(words * width);
  std::iota(places.begin(), places.end(), 0);
  std::shuffle(places.begin(), places.end(), dice);
  places.resize(std::min<std::size_t>(bits, places.size()));
  for (const int place : places) {
    Trigger& trigger = all[first_trigger(words) + place / width];
    trigger.chosen |= 1U << place % width;
    trigger.values |= static_cast<Word>(dice() % 2) << place % width;
  }
}

}  // namespace

std::vector<PlantedFault> plant_faults(std::uint64_t draw) {
  std::mt19937_64 dice(draw);
  std::vector<int> sms(attribute(cudaDevAttrMultiProcessorCount, 0));
  std::iota(sms.begin(), sms.end(), 0);
  std::shuffle(sms.begin(), sms.end(), dice);
  std::vector<PlantedFault> planted;
  for (const auto& [unit, variable] : planted_units()) {
    const PlantedFault told{std::string(unit.name), sms[planted.size() % sms.size()],
                            operand_bits_for(unit.name)};
    // Every result has at least 16 bits.
    Fault fault{{}, {}, 1U << dice() % 16, told.sm};
    for (int words = 1; words <= most_words; ++words) {
      draw_triggers(fault.of_words, words, 32, told.operand_bits, dice);
      if (words <= most_halves) draw_triggers(fault.of_halves, words, 16, told.operand_bits, dice);
    }
    // Not in conversions from 16 bits, where it would show at once and so prove nothing of the others.
    fault.of_halves[first_trigger(1)] = {0, 1};
    check(cudaMemcpyToSymbol(variable, &fault, sizeof fault), "cudaMemcpyToSymbol");
    planted.push_back(told);
  }
  check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
  is_planted = true;
  return planted;
}

std::vector<Unit> built_units() {
  if (!is_planted) plant_faults(1);
  std::vector<Unit> units;
  for (const PlantedUnit& planted : planted_units()) units.push_back(planted.unit);
  return units;
}

}  // namespace fleetpeak::kernels::screen
