#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "kernels/harness/pipe_harness.h"

namespace fleetpeak::kernels {

class MemoryHarness;
class Screen;

/// An open device, as a runner gets it.
struct Rig {
  int ordinal;
  int cc;
  /// The chip whose kernels it runs: its own, unless it rehearses a future one.
  int catalog_cc;
  const Stream& stream;
  PipeHarness& pipes;
  MemoryHarness& memory;
  /// One that has had turns in a soak, and that its own test is to finish; else null.
  std::unique_ptr<Screen>& screen;
  /// The kernel that runs a pipe's test on this device; null where there is none.
  std::function<const Pipe*(std::string_view test)> pipe_of;
  /// A kernel by its name; null unless this build has it, in code that the device can run.
  std::function<const Pipe*(std::string_view kernel)> pipe;
};

}  // namespace fleetpeak::kernels
