#include "kernels/links/peer_copy.h"

#include <algorithm>

#include "kernels/harness/workload.h"
#include "kernels/memory/pass_tally.h"
#include "kernels/memory/passes.h"
#include "kernels/runtime/checksum.h"
#include "kernels/runtime/runtime.h"

namespace fleetpeak::kernels {
namespace {

/// Over NVLink 4 this takes some 0.4 ms, and over PCIe the 56 ordered pairs of eight cards take seconds.
constexpr std::size_t copied_bytes = std::size_t{128} << 20;
constexpr int least_copies = 3;

void make_current(int ordinal) { check(cudaSetDevice(ordinal), "cudaSetDevice"); }

/// One end of the copies. Its stream, events and memory belong to the device that is current as it is made.
class CopyEnd {
 public:
  explicit CopyEnd(int ordinal) : ordinal_(ordinal) {}

  bool open_to(const CopyEnd& other) const {
    int possible = 0;
    check(cudaDeviceCanAccessPeer(&possible, ordinal_, other.ordinal_), "cudaDeviceCanAccessPeer");
    if (possible == 0) return false;
    make_current(ordinal_);
    const cudaError_t status = cudaDeviceEnablePeerAccess(other.ordinal_, 0);
    // As after a pair that ended in an error.
    if (status != cudaErrorPeerAccessAlreadyEnabled) check(status, "cudaDeviceEnablePeerAccess");
    return true;
  }

  // Without an NVSwitch a card can be open to only eight others at a time.
  void close_to(const CopyEnd& other) const {
    make_current(ordinal_);
    check(cudaDeviceDisablePeerAccess(other.ordinal_), "cudaDeviceDisablePeerAccess");
  }

  Measurement copy_to(const CopyEnd& target, Random& salts, const Request& request) const {
    PassTally tally;
    double timed_seconds = 0;
    for (int copy = 0; copy < least_copies || timed_seconds < request.seconds / 2; ++copy) {
      const std::uint64_t salt = salts.next();
      const std::uint64_t flipped = request.flip_bit_on_sm && copy == 1 ? copied_bytes / 16 : no_word;
      const double seconds = send(target, salt, flipped, request);
      tally.check(target.compare(salt), copied_bytes, salt);
      tally.time(copied_bytes, seconds);
      timed_seconds += std::max(seconds, 1e-6);
    }
    return tally.measurement();
  }

 private:
  PassRecord* record() const { return reinterpret_cast<PassRecord*>(record_.get()); }

  void pass(const MemoryPass& kernel, PassArguments arguments) const {
    make_current(ordinal_);
    arguments.bytes = copied_bytes;
    arguments.record = record();
    stream_.fill(record(), 0, sizeof(PassRecord));
    stream_.launch(kernel.entry, static_cast<unsigned>(copied_bytes / kernel.tile_bytes), kernel.threads, 0,
                   arguments);
  }

  double send(const CopyEnd& target, std::uint64_t salt, std::uint64_t flipped_word,
              const Request& request) const {
    const auto copy = [&](std::size_t offset, std::size_t bytes) {
      check(cudaMemcpyPeerAsync(target.buffer_.get(), target.ordinal_, buffer_.get() + offset, ordinal_,
                                bytes, stream_.get()),
            "cudaMemcpyPeerAsync");
    };
    pass(write_pass(), {.to = buffer_.get(), .salt = salt, .flipped_word = flipped_word});
    // Wakes the links, and keeps the card busy while the host issues the rest. It lands in the wrong place,
    // so it cannot stand in for the timed copy.
    copy(copied_bytes / 2, copied_bytes / 4);
    stream_.record(start_);
    copy(0, copied_bytes);
    stream_.record(stop_);
    if (request.under_load) request.under_load();
    stream_.wait();
    return seconds_between(start_, stop_);
  }

  PassRecord compare(std::uint64_t salt) const {
    pass(check_pass(), {.from = buffer_.get(), .salt = salt});
    return stream_.download(record(), 1).front();
  }

  int ordinal_;
  Stream stream_;
  Event start_ = make_event();
  Event stop_ = make_event();
  DeviceMemory buffer_ = allocate_on_device(copied_bytes);
  DeviceMemory record_ = allocate_on_device(sizeof(PassRecord));
};

}  // namespace

// From one device to the other, and then back. The two may be the same.
PeerCopies measure_peer_copies(int own_ordinal, int peer_ordinal, const Request& request) {
  make_current(peer_ordinal);
  const CopyEnd peer(peer_ordinal);
  make_current(own_ordinal);
  const CopyEnd own(own_ordinal);
  const bool out = own.open_to(peer);
  const bool in = peer.open_to(own);
  // Other salts for each pair, since the memory may still hold the last pair's pattern.
  Random salts(mix(mix(request.seed + own_ordinal) + peer_ordinal));
  PeerCopies copies{.sent = own.copy_to(peer, salts, request),
                    .received = peer.copy_to(own, salts, request),
                    .direct = out && in};
  if (out) own.close_to(peer);
  if (in) peer.close_to(own);
  return copies;
}

}  // namespace fleetpeak::kernels
