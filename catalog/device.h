#pragma once

#include <fleetpeak/peaks.hpp>

#include "proto/messages.h"

namespace fleetpeak {

/// A card's record as the peak table takes it.
inline peaks::Device device_of(const pb::Gpu& gpu) {
  peaks::Device device{.name = gpu.model(), .cc = peaks::parse_cc(gpu.cc())};
  if (gpu.has_sms()) device.sms = static_cast<int>(gpu.sms());
  if (gpu.has_max_clock_mhz()) device.clock_mhz = gpu.max_clock_mhz();
  if (gpu.has_memory_clock_mhz()) device.memory_clock_mhz = gpu.memory_clock_mhz();
  if (gpu.has_memory_bus_bits()) device.memory_bus_bits = static_cast<int>(gpu.memory_bus_bits());
  return device;
}

}  // namespace fleetpeak
