// Traces a roofline: the same loads from DRAM, with twice the arithmetic at each point.
#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "common/statistics.h"
#include "kernels/harness/buffers.h"
#include "kernels/harness/pacing.h"
#include "kernels/harness/rig.h"
#include "kernels/roofline/intensity_kernel.h"

namespace fleetpeak::kernels {
namespace intensity {
namespace {

constexpr int launches_at_point = 5;

template <class Item>
DeviceMemory upload(const Stream& stream, const std::vector<Item>& items) {
  DeviceMemory memory = allocate_on_device(items.size() * sizeof(Item));
  stream.copy(memory.get(), items.data(), items.size() * sizeof(Item));
  stream.wait();
  return memory;
}

std::size_t buffer_bytes(int ordinal) {
  const std::size_t free_bytes = free_device_bytes();
  if (const auto bytes = dram_bytes(0, attribute(cudaDevAttrL2CacheSize, ordinal), free_bytes)) return *bytes;
  throw CudaError(cudaErrorMemoryAllocation,
                  fmt::format("only {} MiB of the card's memory are free, too little to get past its cache",
                              free_bytes >> 20));
}

/// Takes the record of a launch over so many tiles.
void note_wrong_tiles(const Record& record, unsigned tiles, double ops_per_byte, Measurement& result) {
  if (record.right_tiles == tiles) return;
  if (std::exchange(result.verified, false)) {
    result.mismatch = fmt::format("at {} operations a byte, {} of {} tiles did not give the host's answer",
                                  ops_per_byte, tiles - record.right_tiles, tiles);
  }
  std::set<int> sms(result.wrong_sms.begin(), result.wrong_sms.end());
  for (int sm = 0; sm < most_sms; ++sm) {
    if ((record.wrong_sms[sm / 32] >> sm % 32 & 1) != 0) sms.insert(sm);
  }
  result.wrong_sms.assign(sms.begin(), sms.end());
}

}  // namespace
}  // namespace intensity

namespace {

Measurement measure_intensity(const Rig& rig, intensity::Unit unit, const Request& request) {
  using namespace intensity;
  const Stream& stream = rig.stream;
  const std::size_t bytes = buffer_bytes(rig.ordinal);
  const auto tiles = static_cast<unsigned>(bytes / tile_bytes);
  const Operands operands = make_operands(unit, request.seed);
  const DeviceMemory buffer = allocate_on_device(bytes);
  fill_repeating(stream, buffer.get(), bytes, operands.tiles);
  const DeviceMemory factors = upload(stream, operands.factors);
  // The last slot is that of a launch that keeps the card busy while the timed ones are handed to it.
  constexpr int slots = launches_at_point + 1;
  const DeviceMemory record_memory = allocate_on_device(sizeof(Record) * slots);
  auto* records = reinterpret_cast<Record*>(record_memory.get());

  Measurement result{.verified = true};
  for (int passes = 1; passes <= most_passes; passes *= 2) {
    const DeviceMemory expected = upload(stream, answers(operands, passes));
    const auto launch = [&](int slot) {
      const int flip = passes == 1 && slot == 0 ? request.flip_bit_on_sm.value_or(no_sm) : no_sm;
      stream.launch(kernel(unit), tiles, threads, 0,
                    {buffer.get(), reinterpret_cast<const std::uint32_t*>(factors.get()),
                     reinterpret_cast<const std::uint64_t*>(expected.get()), passes, flip, records + slot});
    };
    stream.fill(records, 0, sizeof(Record) * slots);
    launch(slots - 1);
    std::vector<double> values = time_launches(stream, launches_at_point, launch, {}, request.under_load);
    const double point = ops_per_byte(unit) * passes;
    for (double& value : values) value = point * static_cast<double>(bytes) / value / 1e12;
    for (const Record& record : stream.download(records, slots))
      note_wrong_tiles(record, tiles, point, result);

    result.points.push_back({point, median(values)});
    result.launches += launches_at_point;
    if (median(values) > result.value) {
      result.value = median(values);
      result.spread = robust_spread(values);
    }
  }
  return result;
}

}  // namespace

std::optional<Measurement> trace_fma_roofline(const Rig& rig, const Request& request) {
  return measure_intensity(rig, intensity::Unit::fma, request);
}

std::optional<Measurement> trace_mma_roofline(const Rig& rig, const Request& request) {
  return measure_intensity(rig, intensity::Unit::mma, request);
}

}  // namespace fleetpeak::kernels
