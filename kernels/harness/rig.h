#pragma once

#include <functional>
#include <string_view>

#include "kernels/harness/pipe_harness.h"

namespace fleetpeak::kernels {

class MemoryHarness;

/// An open device, as a runner gets it.
struct Rig {
  int ordinal;
  int cc;
  const Stream& stream;
  PipeHarness& pipes;
  MemoryHarness& memory;
  /// The kernel that runs a pipe's test on this device; null where there is none.
  std::function<const Pipe*(std::string_view test)> pipe_of;
};

}  // namespace fleetpeak::kernels
