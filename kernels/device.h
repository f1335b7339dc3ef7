// The kernels as the worker sees them: plain C++, with CUDA behind it.
#pragma once

#include <memory>
#include <optional>

#include "kernels/catalog/catalog.h"
#include "kernels/runtime/list_devices.h"

namespace fleetpeak::kernels {

/// Owns the context on one device, and the buffers that its tests share.
class Device {
 public:
  explicit Device(int ordinal);
  ~Device();
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  /// Nothing where this build has no kernel for the test on this device, or cuBLASLt has none.
  std::optional<Measurement> run(const Request& request);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fleetpeak::kernels
