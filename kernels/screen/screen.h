// `screen`: gives every SM the same fresh operands in every unit, round after round, and lets them vote.
#pragma once

#include <deque>

#include "common/clock.h"
#include "kernels/screen/launcher.h"
#include "kernels/screen/screen_plan.h"
#include "kernels/screen/screen_tally.h"

namespace fleetpeak::kernels {

/// It outlives a soak that gives it turns, so each call is handed the request and its callbacks anew.
class Screen {
 public:
  Screen(const Rig& rig, const Request& request);

  /// Runs one cycle. The last is for the screen's own test, so a soak gives it one turn fewer than it has.
  /// The sparse units sit it out: after them, Hopper holds a lower clock for the rest of the soak.
  void take_turn(const Request& request);
  /// Runs the cycles that are left. Nothing if there is no unit to run.
  std::optional<Measurement> finish(const Request& request);

 private:
  /// Together they outlast a host thread that is descheduled, which would else let the power dip.
  static constexpr std::size_t rounds_queued = 10;

  struct QueuedRound {
    std::uint64_t number = 0;
    bool at_full_load = false;
    Event downloaded = make_event();
  };
  /// A launch's place in a round.
  struct Slot {
    std::size_t unit = 0;
    int launch = 0;
    bool is_sparse = false;
  };

  void run_cycle(const Request& request);
  void run_phase(const Request& request, bool at_full_load, double seconds);
  void queue_round(bool at_full_load);
  void collect(const Request& request);
  void repeat(const CountedLaunch& counted);
  bool runs_in(const Slot& slot, std::uint64_t round) const {
    return !slot.is_sparse || round >= first_sparse_round_;
  }
  std::uint64_t seed_of(const Slot& slot, std::uint64_t round) const;
  void launch(std::size_t unit, std::uint64_t seed, bool at_full_load, SmRecord* to);
  std::uint64_t* operations() const { return reinterpret_cast<std::uint64_t*>(operations_.get()); }
  SmRecord* records() const { return reinterpret_cast<SmRecord*>(records_.get()); }
  SmRecord* download_of(std::uint64_t round) const;
  std::size_t round_records() const { return slots_.size() * launcher_.most_blocks(); }
  Measurement so_far(double seconds) const;

  const Stream& stream_;
  KernelInfo kernel_;
  std::uint64_t seed_;
  std::optional<UnitLaunch> replay_;
  std::optional<int> flip_;
  ScreenPlan plan_;
  int cycles_left_;
  int turns_ = 0;
  screen::Launcher launcher_;
  std::vector<Slot> slots_;
  ScreenTally tally_;
  DeviceMemory records_;
  PinnedMemory downloads_;
  /// By unit, what a block checks in a launch. A unit's own kernel counts that.
  PinnedMemory operations_;
  std::deque<QueuedRound> queue_;
  std::uint64_t rounds_ = 0;
  std::uint64_t first_sparse_round_ = 0;
  double earlier_seconds_ = 0;
  Clock::time_point cycle_began_;
};

}  // namespace fleetpeak::kernels
