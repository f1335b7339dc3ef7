// A card's record, as the peak table and the plan take it.
#pragma once

#include <fleetpeak/peaks.hpp>

#include "catalog/tests.h"
#include "proto/messages.h"

namespace fleetpeak {

inline peaks::Device device_of(const pb::Gpu& gpu) {
  peaks::Device device{.name = gpu.model(), .cc = peaks::parse_cc(gpu.cc())};
  // The table knows a slice by its name, which a driver may give as that of the whole card.
  if (is_slice(gpu.uuid()) && device.name.find("MIG") == std::string::npos) device.name += " MIG slice";
  if (gpu.has_sms()) device.sms = static_cast<int>(gpu.sms());
  if (gpu.has_max_clock_mhz()) device.clock_mhz = gpu.max_clock_mhz();
  if (gpu.has_memory_clock_mhz()) device.memory_clock_mhz = gpu.memory_clock_mhz();
  if (gpu.has_memory_bus_bits()) device.memory_bus_bits = static_cast<int>(gpu.memory_bus_bits());
  return device;
}

/// The peak that bounds a test, sparse or dense as the test is. Nothing where the table has none.
inline std::optional<peaks::Peak> peak_of(const TestInfo& test, const peaks::Rating& rating) {
  const auto found = rating.peaks.find(test.pipe);
  if (found == rating.peaks.end()) return std::nullopt;
  peaks::Peak peak = found->second;
  if (!test.is_sparse) return peak;
  if (!peak.sparse_factor) return std::nullopt;
  if (peak.value) *peak.value *= *peak.sparse_factor;
  if (peak.ops_per_clock_per_sm) *peak.ops_per_clock_per_sm *= *peak.sparse_factor;
  // Whatever holds a cut-down variant back may treat sparse work otherwise.
  if (!rating.variant.empty() && peak.confidence != peaks::Confidence::measured)
    peak.confidence = peaks::Confidence::unconfirmed;
  return peak;
}

inline pb::CardAddress address_of(const pb::Node& node, const pb::Gpu& gpu) {
  pb::CardAddress address;
  address.set_host(node.host());
  address.set_uuid(gpu.uuid());
  address.set_pci_bus_id(gpu.pci_bus_id());
  address.set_cc(peaks::parse_cc(gpu.cc()).value_or(0));
  return address;
}

/// A card that is in use gets no context: that could cost its owner memory, or the job.
inline bool is_usable(const pb::Gpu& gpu) { return !gpu.has_obstacle() && gpu.process_ids().empty(); }

/// For a run that only inspects: a card that the driver has named can be read, whatever keeps CUDA from it.
inline void drop_obstacles_to_load(pb::Node& node) {
  for (pb::Gpu& gpu : *node.mutable_gpus()) {
    gpu.clear_process_ids();
    if (!gpu.model().empty() && gpu.obstacle().cause() == pb::Skip::DRIVER) gpu.clear_obstacle();
  }
  if (!std::ranges::all_of(node.gpus(), &pb::Gpu::has_obstacle)) node.clear_driver_error();
}

}  // namespace fleetpeak
