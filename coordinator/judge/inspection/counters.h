// How far counters have risen between two readings.
#pragma once

#include "proto/messages.h"

namespace fleetpeak::coordinator {

struct Rise {
  /// Only those that both readings had.
  pb::Counters counters;
  double seconds = 0;

  void add(const Rise& more);
  /// A shorter time counts as `least_seconds`, so that a few errors between two close readings are no storm.
  double per_second(std::uint64_t count, double least_seconds) const {
    return static_cast<double>(count) / std::max(seconds, least_seconds);
  }
};

/// The card has been reset between the two.
bool has_started_over(const pb::Counters& before, const pb::Counters& now);

/// Drops the counters by which has_started_over() tells.
void forget_start(pb::Counters& counters);

/// For two readings that may have overtaken each other: no counter falls, unless the card has been reset.
void undo_overtaking(const pb::Counters& before, pb::Counters& now);

/// After a reboot or a reset, what a sound device counts as it starts is left out.
void add_rise(const pb::Counters& before, const pb::Counters& now, bool restarted, double seconds,
              Rise& rise);

}  // namespace fleetpeak::coordinator
