#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace fleetpeak::kernels {

struct DeviceInfo {
  /// The 32 hex digits in NVML's grouping, without "GPU-" or "MIG-".
  std::string uuid;
  std::string name;
  /// As sysfs spells it: "0000:18:00.0".
  std::string pci_bus_id;
  int cc = 0;
  int sms = 0;
  double clock_mhz = 0;
  double memory_clock_mhz = 0;
  int memory_bus_bits = 0;
  std::uint64_t memory_bytes = 0;
};

/// The visible devices in CUDA's order. Makes no context.
std::vector<DeviceInfo> list_devices();

}  // namespace fleetpeak::kernels
