#include "coordinator/judge/inspection/counters.h"

#include <algorithm>

namespace fleetpeak::coordinator {
namespace {

using Counters = pb::Counters;

struct Habit {
  /// What a sound device may count while it starts and its links train. Recorded H100s have up to 174
  /// replays, and GB200s 7.3 s at their thermal limit.
  std::uint64_t at_start = 0;
  /// It outlasts a reboot.
  bool lasting = false;
  /// A sum over links, which falls when one of them stops answering.
  bool summed = false;
};

Habit habit_of(int field) {
  switch (field) {
    case Counters::kCorrectedErrorsFieldNumber:
    case Counters::kUncorrectedErrorsFieldNumber:
    case Counters::kRemappedRowsFieldNumber:
    case Counters::kRetiredPagesFieldNumber:
      return {.lasting = true};
    case Counters::kPcieReplaysFieldNumber:
    case Counters::kSymbolErrorsFieldNumber:
    case Counters::kReceiveErrorsFieldNumber:
      return {.at_start = 1000};
    case Counters::kThermalLimitUsFieldNumber:
    case Counters::kHardwareThermalUsFieldNumber:
    case Counters::kPowerBrakeUsFieldNumber:
      return {.at_start = 10'000'000};
    case Counters::kNvlinkErrorsFieldNumber:
    case Counters::kNvlinkSymbolErrorsFieldNumber:
    case Counters::kC2CErrorsFieldNumber:
      return {.at_start = 1000, .summed = true};
    case Counters::kNvlinkRecoveriesFieldNumber:
      return {.at_start = 36, .summed = true};
    case Counters::kLinkDownsFieldNumber:
    case Counters::kLinkRecoveriesFieldNumber:
      return {.at_start = 2};
    default:
      return {};
  }
}

std::uint64_t rise_of(std::uint64_t before, std::uint64_t now, bool restarted, const Habit& habit) {
  constexpr std::uint64_t word = std::uint64_t{1} << 32;
  const auto after_start = [&](std::uint64_t count) { return count - std::min(count, habit.at_start); };
  // Whether it has started over is then not known, and the difference is the least that it can have risen.
  if (now >= before) return restarted ? after_start(now - before) : now - before;
  if (habit.lasting || (habit.summed && !restarted)) return 0;
  // One that was stuck at its largest value has been cleared.
  const bool wrapped = !restarted && before >= word - word / 16 && before < word - 1;
  return wrapped ? now + word - before : after_start(now);
}

}  // namespace

bool has_started_over(const Counters& before, const Counters& now) {
  const auto fell = [&](bool (Counters::*has)() const, std::uint64_t (Counters::*get)() const) {
    return (now.*has)() && (now.*get)() < (before.*get)();
  };
  return fell(&Counters::has_energy_j, &Counters::energy_j) ||
         fell(&Counters::has_power_cap_us, &Counters::power_cap_us);
}

void add_rise(const Counters& before, const Counters& now, bool restarted, double seconds, Rise& rise) {
  const google::protobuf::Reflection& access = *Counters::GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  access.ListFields(now, &fields);
  for (const google::protobuf::FieldDescriptor* field : fields) {
    if (!access.HasField(before, field)) continue;
    const std::uint64_t sum = access.GetUInt64(rise.counters, field);
    const std::uint64_t more = rise_of(access.GetUInt64(before, field), access.GetUInt64(now, field),
                                       restarted, habit_of(field->number()));
    access.SetUInt64(&rise.counters, field, sum + std::min(more, UINT64_MAX - sum));
  }
  rise.seconds += seconds;
}

}  // namespace fleetpeak::coordinator
