#include "kernels/memory/memory_harness.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "kernels/harness/pacing.h"
#include "kernels/harness/rig.h"
#include "kernels/memory/pass_tally.h"
#include "kernels/runtime/checksum.h"

namespace fleetpeak::kernels {
namespace {

constexpr int most_passes_in_round = 4;
/// A batch and its lead-in.
constexpr int pass_slots = most_passes_in_round * (most_launches_in_batch + 1);

/// Over PCIe 5 this takes 1.2 ms, against which the start of a copy hardly counts. Pinning more takes time.
constexpr std::size_t most_link_bytes = std::size_t{64} << 20;

enum class Role { prepare, timed, check, timed_check };

struct Stage {
  Role role;
  MemoryPass pass;
  PassArguments arguments;
};

/// One timed pass, with those that prepare and check it. `pattern` writes this round's pattern everywhere.
std::vector<Stage> dram_round(DramAccess access, PassArguments pattern, int round) {
  const auto check_of = [&](const void* from) {
    return PassArguments{.from = from, .bytes = pattern.bytes, .salt = pattern.salt};
  };
  if (access == DramAccess::read) return {{Role::timed_check, check_pass(), check_of(pattern.to)}};
  if (access == DramAccess::write) {
    // The poison also leaves the cache as dirty as the timed write will, which would otherwise count what
    // it had not yet written back.
    return {{Role::prepare, write_pass(), {.to = pattern.to, .bytes = pattern.bytes, .salt = ~pattern.salt}},
            {Role::timed, write_pass(), pattern},
            {Role::check, check_pass(), check_of(pattern.to)}};
  }
  pattern.bytes /= 2;
  void* target = static_cast<std::byte*>(pattern.to) + pattern.bytes;
  // Equal rounds can fall into step with another process's time slices, so that no copy runs undisturbed.
  std::vector<Stage> stages(1 + round % 2, {Role::prepare, write_pass(), pattern});
  stages.push_back({Role::timed, copy_pass(), {.to = target, .from = pattern.to, .bytes = pattern.bytes}});
  stages.push_back({Role::check, check_pass(), check_of(target)});
  return stages;
}

/// An even word within the first half of the buffer, once for a request that asks for a flip.
std::uint64_t take_flip(std::optional<int>& flip, std::size_t bytes) {
  const std::optional<int> asked = std::exchange(flip, std::nullopt);
  return asked ? mix(*asked + golden) % (bytes / 32) * 2 : no_word;
}

}  // namespace

MemoryHarness::MemoryHarness(int ordinal, const Stream& stream)
    : ordinal_(ordinal),
      stream_(stream),
      rated_bytes_per_second_(2e3 * attribute(cudaDevAttrMemoryClockRate, ordinal) *
                              attribute(cudaDevAttrGlobalMemoryBusWidth, ordinal) / 8),
      records_(allocate_on_device(sizeof(PassRecord) * pass_slots)) {}

void MemoryHarness::allocate_buffer() {
  if (buffer_) return;
  std::size_t free_bytes = 0;
  std::size_t total_bytes = 0;
  check(cudaMemGetInfo(&free_bytes, &total_bytes), "cudaMemGetInfo");
  const auto bytes =
      dram_bytes(rated_bytes_per_second_, attribute(cudaDevAttrL2CacheSize, ordinal_), free_bytes);
  if (!bytes) {
    throw CudaError(cudaErrorMemoryAllocation,
                    fmt::format("only {} MiB of the card's memory are free, too little to get past its cache",
                                free_bytes >> 20));
  }
  buffer_ = allocate_on_device(*bytes);
  buffer_bytes_ = *bytes;
}

void MemoryHarness::release() {
  buffer_.reset();
  pinned_.reset();
}

void MemoryHarness::clear_records() const { stream_.fill(records(), 0, sizeof(PassRecord) * pass_slots); }

void MemoryHarness::launch(const MemoryPass& pass, PassArguments arguments, int slot) const {
  arguments.record = records() + slot;
  stream_.launch(pass.entry, static_cast<unsigned>(arguments.bytes / pass.tile_bytes), pass.threads, 0,
                 arguments);
}

std::uint64_t MemoryHarness::fresh_salt(const Request& request) { return mix(mix(request.seed) + ++salts_); }

Measurement MemoryHarness::measure_dram(DramAccess access, const Request& request) {
  allocate_buffer();
  PassTally tally;
  Pacer pacer(request.seconds, static_cast<double>(buffer_bytes_) / std::max(rated_bytes_per_second_, 1.0));
  std::optional<int> flip = request.flip_bit_on_sm;
  while (const int launches = pacer.next_batch()) {
    PassArguments pattern{.to = buffer_.get(), .bytes = buffer_bytes_, .salt = fresh_salt(request)};
    if (access == DramAccess::read) pattern.flipped_word = take_flip(flip, buffer_bytes_);
    const auto lead_in = [&, pattern] { launch(write_pass(), pattern, pass_slots - 1); };
    std::vector<Stage> stages;
    for (int round = 0; round < launches; ++round) {
      if (access != DramAccess::read) pattern.salt = fresh_salt(request);
      pattern.flipped_word = round == launches / 2 ? take_flip(flip, buffer_bytes_) : no_word;
      std::ranges::copy(dram_round(access, pattern, round), std::back_inserter(stages));
    }
    const auto timed = [&] {
      int slot = 0;
      for (const Stage& stage : stages) launch(stage.pass, stage.arguments, slot++);
    };
    clear_records();
    const double event_seconds = stream_.run_batch(lead_in, timed, request.under_load);

    const std::vector<PassRecord> found = stream_.download(records(), stages.size());
    std::map<Role, std::vector<double>> seconds_by_role;
    double timed_seconds = 0;
    for (std::size_t i = 0; i < stages.size(); ++i) {
      const auto& [role, pass, arguments] = stages[i];
      const double seconds = pass_seconds(found[i]);
      seconds_by_role[role].push_back(seconds);
      if (role == Role::check || role == Role::timed_check)
        tally.check(found[i], arguments.bytes, arguments.salt);
      if (role == Role::timed || role == Role::timed_check) {
        tally.time(buffer_bytes_, seconds);
        timed_seconds += seconds;
      }
    }
    // By the fastest of each kind: on a shared card, most passes are switched out at some point.
    double own_seconds = 0;
    for (const auto& [role, seconds] : seconds_by_role) {
      own_seconds += std::ranges::min(seconds) * static_cast<double>(seconds.size());
    }
    pacer.add_batch(launches, timed_seconds,
                    own_seconds > 0 ? std::optional(event_seconds / own_seconds) : std::nullopt);
  }
  Measurement result = tally.measurement();
  result.event_ratio = pacer.event_ratio();
  return result;
}

Measurement MemoryHarness::measure_l2(const Request& request) {
  allocate_buffer();
  const MemoryPass pass = reread_pass();
  // A cache in two halves may hold a line in both.
  const std::size_t tiles =
      std::max<std::size_t>(1, attribute(cudaDevAttrL2CacheSize, ordinal_) / 4 / pass.tile_bytes);
  const std::size_t bytes = tiles * pass.tile_bytes;
  // Odd, so that a word that is wrong each time cannot cancel itself in the sum.
  const std::size_t passes = buffer_bytes_ / bytes | 1;

  PassTally tally;
  Pacer pacer(request.seconds, launch_seconds);
  std::optional<int> flip = request.flip_bit_on_sm;
  while (const int launches = pacer.next_batch()) {
    const std::uint64_t salt = fresh_salt(request);
    const auto reread = [&](int slot) {
      stream_.launch(pass.entry, static_cast<unsigned>(tiles * passes), pass.threads, 0,
                     PassArguments{.from = buffer_.get(), .bytes = bytes, .record = records() + slot});
    };
    const auto lead_in = [&] {
      launch(write_pass(),
             {.to = buffer_.get(), .bytes = bytes, .salt = salt, .flipped_word = take_flip(flip, bytes)},
             pass_slots - 1);
      reread(pass_slots - 1);
    };
    const auto timed = [&] {
      for (int slot = 0; slot < launches; ++slot) reread(slot);
    };
    clear_records();
    const double event_seconds = stream_.run_batch(lead_in, timed, request.under_load);
    // The sums show that a word is wrong, and this shows which.
    launch(check_pass(), {.from = buffer_.get(), .bytes = bytes, .salt = salt}, launches);

    const std::vector<PassRecord> found = stream_.download(records(), launches + 1);
    tally.check(found.back(), bytes, salt);
    std::vector<double> seconds;
    for (int slot = 0; slot < launches; ++slot) {
      tally.check(found[slot], bytes, salt, passes);
      tally.time(bytes * passes, seconds.emplace_back(pass_seconds(found[slot])));
    }
    const double own_seconds = std::ranges::min(seconds) * launches;
    pacer.add_batch(launches, event_seconds,
                    own_seconds > 0 ? std::optional(event_seconds / own_seconds) : std::nullopt);
  }
  Measurement result = tally.measurement();
  result.event_ratio = pacer.event_ratio();
  return result;
}

// Kernels fill and check both ends. The host's processor would take longer, and would leave the data in its
// caches, from where a copy runs at another speed.
Measurement MemoryHarness::measure_link(Direction direction, const Request& request) {
  allocate_buffer();
  const std::size_t bytes = std::min(buffer_bytes_, most_link_bytes);
  if (!pinned_) pinned_ = allocate_pinned(bytes);
  std::byte* from = pinned_.get();
  std::byte* to = buffer_.get();
  if (direction == Direction::to_host) std::swap(from, to);

  PassTally tally;
  Pacer pacer(request.seconds, 1e-3);
  std::optional<int> flip = request.flip_bit_on_sm;
  while (const int launches = pacer.next_batch()) {
    struct Copy {
      std::uint64_t salt;
      Event start = make_event();
      Event stop = make_event();
    };
    std::vector<Copy> copies;
    clear_records();
    for (int i = 0; i < launches; ++i) {
      const Copy& copy = copies.emplace_back(Copy{fresh_salt(request)});
      const std::uint64_t flipped = i == launches / 2 ? take_flip(flip, bytes) : no_word;
      launch(write_pass(), {.to = from, .bytes = bytes, .salt = copy.salt, .flipped_word = flipped},
             pass_slots - 1);
      // The stream passes from the SMs to a copy engine here, before the clock starts.
      stream_.copy(to, from + bytes / 2, 1 << 18);
      stream_.record(copy.start);
      stream_.copy(to, from, bytes);
      stream_.record(copy.stop);
      launch(check_pass(), {.from = to, .bytes = bytes, .salt = copy.salt}, i);
    }
    if (request.under_load) request.under_load();

    const std::vector<PassRecord> found = stream_.download(records(), launches);
    double timed_seconds = 0;
    for (int i = 0; i < launches; ++i) {
      tally.check(found[i], bytes, copies[i].salt);
      const double seconds = seconds_between(copies[i].start, copies[i].stop);
      tally.time(bytes, seconds);
      timed_seconds += seconds;
    }
    pacer.add_batch(launches, timed_seconds, std::nullopt);
  }
  return tally.measurement();
}

std::optional<Measurement> measure_dram_read(const Rig& rig, const Request& request) {
  return rig.memory.measure_dram(DramAccess::read, request);
}
std::optional<Measurement> measure_dram_write(const Rig& rig, const Request& request) {
  return rig.memory.measure_dram(DramAccess::write, request);
}
std::optional<Measurement> measure_dram_copy(const Rig& rig, const Request& request) {
  return rig.memory.measure_dram(DramAccess::copy, request);
}
std::optional<Measurement> measure_l2_read(const Rig& rig, const Request& request) {
  return rig.memory.measure_l2(request);
}
std::optional<Measurement> measure_h2d(const Rig& rig, const Request& request) {
  return rig.memory.measure_link(Direction::to_device, request);
}
std::optional<Measurement> measure_d2h(const Rig& rig, const Request& request) {
  return rig.memory.measure_link(Direction::to_host, request);
}

}  // namespace fleetpeak::kernels
