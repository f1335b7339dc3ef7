#include "kernels/runtime/list_devices.h"

#include <fmt/format.h>

#include "kernels/runtime/runtime.h"

namespace fleetpeak::kernels {
namespace {

std::string uuid_text(const cudaUUID_t& uuid) {
  std::string text;
  for (int i = 0; i < 16; ++i) {
    if (i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += fmt::format("{:02x}", static_cast<unsigned char>(uuid.bytes[i]));
  }
  return text;
}

DeviceInfo describe(int ordinal) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, ordinal), "cudaGetDeviceProperties");
  return {.uuid = uuid_text(properties.uuid),
          .name = properties.name,
          .pci_bus_id = fmt::format("{:04x}:{:02x}:{:02x}.0", properties.pciDomainID, properties.pciBusID,
                                    properties.pciDeviceID),
          .cc = properties.major * 10 + properties.minor,
          .sms = properties.multiProcessorCount,
          // CUDA 13 took the clocks out of cudaDeviceProp.
          .clock_mhz = attribute(cudaDevAttrClockRate, ordinal) / 1e3,
          .memory_clock_mhz = attribute(cudaDevAttrMemoryClockRate, ordinal) / 1e3,
          .memory_bus_bits = properties.memoryBusWidth,
          .memory_bytes = properties.totalGlobalMem};
}

}  // namespace

std::vector<DeviceInfo> list_devices() {
  int count = 0;
  check(cudaGetDeviceCount(&count), "cudaGetDeviceCount");
  std::vector<DeviceInfo> devices;
  devices.reserve(count);
  for (int ordinal = 0; ordinal < count; ++ordinal) devices.push_back(describe(ordinal));
  return devices;
}

}  // namespace fleetpeak::kernels
