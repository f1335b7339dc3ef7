#include "worker/simulator/simulated_clock.h"

#include <algorithm>
#include <cmath>

#include "catalog/tests.h"

namespace fleetpeak::worker {
namespace {

// The spread of 392 V100s at their power cap.
constexpr double capped_spread = 0.017;
// The power cap's flag comes this late, and the averaged power later still.
constexpr double flag_delay_seconds = 0.1;
// Shares of the default limit. A GB10 soaks at 86 W of 140.
constexpr double capped_power = 0.99;
constexpr double uncapped_power = 0.55;
constexpr double unflagged_power = 0.62;
// Of a dense test's clock, from the least to the most that a card keeps in a sparse one. Estimates.
constexpr double least_sparse_clock = 0.84;
constexpr double most_sparse_clock = 0.96;
// Of a GB200 module at rest: 467 W, with 166 W on each GPU.
constexpr double grace_w = 100;

bool on_tensor_cores(const Load& load) { return has_trait(load.pipe, &TestInfo::on_tensor_cores); }

bool is_long(const Load& load) { return load.lasting || load.seconds >= flag_delay_seconds; }

bool is_at_cap(const SoundCard& sound, const Load& load) {
  if (load.pipe.empty() || sound.settles_unflagged) return false;
  if (sound.always_capped) return true;
  // A card that keeps its clock under a lasting load, as an H20 does, has power to spare.
  return on_tensor_cores(load) &&
         (sound.capped_at_once || (is_long(load) && sound.lasting_clock < sound.tensor_clock));
}

double lasting_clock_share(const SoundCard& sound, double seconds) {
  // A GB10 held 2469 MHz after 25 s, 2172 after 120 s and 2099 after 600 s.
  if (sound.settles_unflagged) {
    return std::lerp(sound.lasting_clock, sound.tensor_clock, std::exp(-std::max(0.0, seconds - 25) / 65));
  }
  // An H100 starts some 5% higher. A small card starts near its boost clock.
  const double head_start = sound.always_capped ? 0.4 : sound.lasting_clock < sound.tensor_clock ? 0.07 : 0;
  return sound.lasting_clock * (1 + head_start * std::exp(-seconds / 3));
}

/// Of this die, at this moment.
double sound_clock_mhz(const Slot& slot, const Load& load, Dice& noise) {
  const auto pipe = slot.kind.pipes.find(load.pipe);
  const double rated_mhz =
      pipe != slot.kind.pipes.end() ? pipe->second.clock_mhz : slot.kind.card.max_clock_mhz();
  double mhz = rated_mhz * sound_clock_share(slot.kind.sound, load);
  if (has_trait(load.test, &TestInfo::is_sparse))
    mhz *= std::lerp(least_sparse_clock, most_sparse_clock, noise.uniform());
  // At a power cap a better die holds a higher clock.
  const double silicon = Dice(slot.dice.of("silicon")).normal();
  if (is_at_cap(slot.kind.sound, load))
    return mhz * (1 + capped_spread * silicon) * (1 + 0.003 * noise.normal());
  if (on_tensor_cores(load)) return mhz * (1 + 0.006 * silicon) * (1 + 0.008 * noise.normal());
  return mhz * (1 + 0.0002 * noise.normal());
}

void add_power(const Slot& slot, double share, pb::Telemetry& telemetry) {
  const double watts = std::round(slot.kind.power_w * share);
  telemetry.set_power_w(watts);
  if (!slot.kind.card.has_module_power_limit_w()) return;
  const double gpus = std::floor(slot.kind.card.default_module_power_limit_w() / slot.kind.power_w);
  telemetry.set_module_power_w(static_cast<unsigned>(std::max(1.0, gpus) * watts + grace_w));
}

}  // namespace

const Fault* thermal_fault(const Slot& slot, const Load& load) {
  const Fault* found = slot.fault(pb::THERMAL_THROTTLE, load.test);
  return found != nullptr && load.still_cool && !found->tests.empty() ? nullptr : found;
}

double lowered_limit_share(const Fault& fault) { return std::max(0.2, 0.9 - 1.5 * fault.loss); }

double sound_clock_share(const SoundCard& sound, const Load& load) {
  if (load.pipe.empty()) return 1;
  if (!on_tensor_cores(load)) return std::max(sound.scalar_clock, load.least_clock);
  if (load.lasting) return lasting_clock_share(sound, load.seconds);
  const double capped = is_long(load) ? lasting_clock_share(sound, load.seconds) : 1;
  return std::max(std::min(sound.tensor_clock, capped), load.least_clock);
}

double settle_clock(const Slot& slot, const Load& load, Dice& noise, pb::Telemetry& telemetry) {
  const SoundCard& sound = slot.kind.sound;
  const Fault* brake = slot.fault(pb::POWER_BRAKE, load.test);
  const Fault* hot = thermal_fault(slot, load);
  const Fault* limit = slot.fault(pb::POWER_LIMIT, load.test);
  const Fault* low = slot.fault(pb::LOW_CLOCK, load.test);
  const Cause low_cause = low != nullptr ? low->cause : Cause::usual;

  const double sound_mhz = sound_clock_mhz(slot, load, noise);
  double share = 1;
  for (const Fault* fault : {brake, hot, limit, low_cause == Cause::application_clocks ? nullptr : low}) {
    if (fault != nullptr) share *= 1 - fault->loss;
  }
  const double set_mhz =
      low_cause == Cause::application_clocks ? slot.kind.card.max_clock_mhz() * (1 - low->loss) : INFINITY;
  const bool held = set_mhz < sound_mhz * share;
  if (held) share = set_mhz / sound_mhz;

  const bool flag_came = sound.always_capped || is_long(load);
  const bool at_cap = flag_came && is_at_cap(sound, load);
  // A leaky die or a failing regulator spends the whole limit on less clock.
  const bool wasteful = flag_came && low_cause == Cause::power_cap;
  double power = (at_cap                    ? capped_power
                  : sound.settles_unflagged ? unflagged_power
                                            : uncapped_power) *
                 share * share;
  if (wasteful) power = capped_power;
  if (limit != nullptr) power = std::min(power, capped_power * lowered_limit_share(*limit));
  add_power(slot, power, telemetry);

  telemetry.set_clock_mhz(std::round(sound_mhz * share / 15) * 15);
  telemetry.set_power_cap_share(limit != nullptr || wasteful || (at_cap && share == 1) ? 1 : 0);
  telemetry.set_thermal_share(hot != nullptr ? 0.8 + 0.2 * noise.uniform() : 0);
  telemetry.set_power_brake_share(brake != nullptr ? 1 : 0);
  telemetry.set_set_clock_share(held ? 1 : 0);
  return sound_mhz * share;
}

}  // namespace fleetpeak::worker
