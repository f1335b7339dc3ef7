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

std::vector<const google::protobuf::FieldDescriptor*> fields_of(const Counters& counters) {
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  Counters::GetReflection()->ListFields(counters, &fields);
  return fields;
}

std::uint64_t count_of(const Counters& counters, const google::protobuf::FieldDescriptor* field) {
  return Counters::GetReflection()->GetUInt64(counters, field);
}

void set_count(Counters& counters, const google::protobuf::FieldDescriptor* field, std::uint64_t count) {
  Counters::GetReflection()->SetUInt64(&counters, field, count);
}

void add_count(Counters& counters, const google::protobuf::FieldDescriptor* field, std::uint64_t more) {
  const std::uint64_t sum = count_of(counters, field);
  set_count(counters, field, sum + std::min(more, UINT64_MAX - sum));
}

}  // namespace

bool has_started_over(const Counters& before, const Counters& now) {
  const auto fell = [&](bool (Counters::*has)() const, std::uint64_t (Counters::*get)() const) {
    return (now.*has)() && (now.*get)() < (before.*get)();
  };
  return fell(&Counters::has_energy_j, &Counters::energy_j) ||
         fell(&Counters::has_power_cap_us, &Counters::power_cap_us);
}

void forget_start(Counters& counters) {
  counters.clear_energy_j();
  counters.clear_power_cap_us();
}

void undo_overtaking(const Counters& before, Counters& now) {
  // Energy falls much further at a reset, and all else may then fall too.
  if (now.has_energy_j() && now.energy_j() < before.energy_j() / 2) return;
  for (const google::protobuf::FieldDescriptor* field : fields_of(now))
    set_count(now, field, std::max(count_of(now, field), count_of(before, field)));
}

void Rise::add(const Rise& more) {
  for (const google::protobuf::FieldDescriptor* field : fields_of(more.counters))
    add_count(counters, field, count_of(more.counters, field));
  seconds += more.seconds;
}

void add_rise(const Counters& before, const Counters& now, bool restarted, double seconds, Rise& rise) {
  for (const google::protobuf::FieldDescriptor* field : fields_of(now)) {
    if (!Counters::GetReflection()->HasField(before, field)) continue;
    add_count(rise.counters, field,
              rise_of(count_of(before, field), count_of(now, field), restarted, habit_of(field->number())));
  }
  rise.seconds += seconds;
}

}  // namespace fleetpeak::coordinator
