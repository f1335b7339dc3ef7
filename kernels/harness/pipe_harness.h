// Times and checks any compute pipe.
#pragma once

#include "kernels/harness/pipe.h"
#include "kernels/runtime/measurement.h"
#include "kernels/runtime/runtime.h"

namespace fleetpeak::kernels {

class PipeHarness {
 public:
  PipeHarness(int ordinal, const Stream& stream);

  /// Runs the pipe until the clock has left its idle state, or has had time to.
  void warm_up(const Pipe& pipe);
  Measurement measure(const Pipe& pipe, const Request& request);

 private:
  /// Readies the kernel, and puts the operands on the card.
  PipeArguments load(const Pipe& pipe, const Workload& workload);
  void poison_records() const;
  void launch(const Pipe& pipe, PipeArguments arguments, int slot) const;
  std::vector<SmRecord> run_once(const Pipe& pipe, PipeArguments arguments, int passes) const;
  int calibrate(const Pipe& pipe, const PipeArguments& arguments) const;
  SmRecord* records() const { return reinterpret_cast<SmRecord*>(records_.get()); }

  const Stream& stream_;
  int sms_;
  int shared_bytes_;
  double top_clock_mhz_;
  DeviceMemory records_;
  DeviceMemory operands_;
  std::size_t operand_bytes_ = 0;
};

}  // namespace fleetpeak::kernels
