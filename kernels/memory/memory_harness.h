// Times and checks the card's memory and its link to the host.
#pragma once

#include "kernels/memory/passes.h"
#include "kernels/runtime/measurement.h"
#include "kernels/runtime/runtime.h"

namespace fleetpeak::kernels {

enum class DramAccess { read, write, copy };
enum class Direction { to_device, to_host };

/// Its buffers are made on first use, and kept for the tests that follow.
class MemoryHarness {
 public:
  MemoryHarness(int ordinal, const Stream& stream);

  Measurement measure_dram(DramAccess access, const Request& request);
  Measurement measure_link(Direction direction, const Request& request);
  Measurement measure_l2(const Request& request);
  /// Frees the buffers, for a test that needs all the memory.
  void release();

 private:
  void allocate_buffer();
  void clear_records() const;
  void launch(const MemoryPass& pass, PassArguments arguments, int slot) const;
  PassRecord* records() const { return reinterpret_cast<PassRecord*>(records_.get()); }
  /// Never the same twice, so that what an earlier launch left behind is wrong in every word.
  std::uint64_t fresh_salt(const Request& request);

  int ordinal_;
  const Stream& stream_;
  double rated_bytes_per_second_;
  DeviceMemory records_;
  DeviceMemory buffer_;
  std::size_t buffer_bytes_ = 0;
  PinnedMemory pinned_;
  std::uint64_t salts_ = 0;
};

}  // namespace fleetpeak::kernels
