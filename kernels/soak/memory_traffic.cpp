#include "kernels/soak/memory_traffic.h"

#include <algorithm>

#include "kernels/harness/buffers.h"
#include "kernels/harness/pacing.h"

namespace fleetpeak::kernels {

std::unique_ptr<MemoryTraffic> MemoryTraffic::make(const Rig& rig, std::uint64_t seed) {
  // The soak's window of copies needs as much again.
  const auto bytes =
      dram_bytes(0, attribute(cudaDevAttrL2CacheSize, rig.ordinal) * std::size_t{2}, free_device_bytes() / 3);
  return std::unique_ptr<MemoryTraffic>(bytes ? new MemoryTraffic(*bytes, seed) : nullptr);
}

MemoryTraffic::MemoryTraffic(std::size_t bytes, std::uint64_t seed)
    : piece_{0, bytes / sizeof(std::uint64_t)},
      seed_(seed),
      memory_(allocate_on_device(bytes)),
      records_(allocate_on_device(sizeof(MarchRecord) * most_marches)),
      downloads_(allocate_pinned(sizeof(MarchRecord) * most_marches * soak_batches_queued)) {
  auto* const record = reinterpret_cast<MarchRecord*>(records_.get());
  stream_.fill(record, 0, sizeof(MarchRecord));
  const double write_seconds =
      time_launches(stream_, 1, [&](int /*launch*/) { march(march_kernel(false, true), record); }, {}, {})
          .front();
  // A march reads too, and beside the main load it gets about two thirds of the bandwidth.
  fit_marches(3 * write_seconds, soak_batch_seconds);
}

// Never more than fits, or the main load would run out of batches while the host waits for these.
void MemoryTraffic::fit_marches(double seconds_each, double load_seconds) {
  marches_in_batch_ = static_cast<int>(std::clamp(load_seconds / seconds_each, 1.0, double{most_marches}));
}

NamedPattern MemoryTraffic::pattern(std::uint64_t march) const {
  return march_patterns(mix(seed_ + march)).front();
}

void MemoryTraffic::march(const March& kernel, MarchRecord* record) {
  const auto blocks = static_cast<unsigned>(piece_.words * sizeof(std::uint64_t) / kernel.tile_bytes);
  stream_.launch(
      kernel.entry, blocks, kernel.threads, 0,
      MarchArguments{memory_.get(), pattern(marches_).words, pattern(marches_ + 1).words, no_word, record});
  ++marches_;
}

MarchRecord* MemoryTraffic::download_of(std::size_t batch) const {
  return reinterpret_cast<MarchRecord*>(downloads_.get()) + batch % soak_batches_queued * most_marches;
}

void MemoryTraffic::launch(std::size_t batch, const Event& start) {
  Batch& own = batches_[batch % soak_batches_queued];
  own.first_march = marches_;
  own.marches = marches_in_batch_;
  auto* const records = reinterpret_cast<MarchRecord*>(records_.get());
  kernels::check(cudaStreamWaitEvent(stream_.get(), start.get(), 0), "cudaStreamWaitEvent");
  stream_.record(own.start);
  stream_.fill(records, 0, sizeof(MarchRecord) * own.marches);
  for (int i = 0; i < own.marches; ++i) march(march_kernel(true, true), records + i);
  stream_.copy(download_of(batch), records, sizeof(MarchRecord) * own.marches);
  stream_.record(own.stop);
}

Measurement MemoryTraffic::check(std::size_t batch, double load_seconds) {
  const Batch& own = batches_[batch % soak_batches_queued];
  kernels::check(cudaEventSynchronize(own.stop.get()), "cudaEventSynchronize");
  const double seconds = seconds_between(own.start, own.stop);
  fit_marches(seconds / own.marches, load_seconds);
  bytes_ += 2.0 * static_cast<double>(piece_.words * sizeof(std::uint64_t)) * own.marches;
  seconds_ += std::max(seconds, load_seconds);
  MarchTally tally;
  for (int i = 0; i < own.marches; ++i)
    tally.check({&piece_, 1}, {download_of(batch) + i, 1}, pattern(own.first_march + i));
  return tally.measurement();
}

}  // namespace fleetpeak::kernels
