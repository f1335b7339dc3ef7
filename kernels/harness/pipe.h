// A compute kernel as the harness sees it.
#pragma once

#include <string_view>

#include "kernels/harness/workload.h"
#include "kernels/runtime/number_format.h"
#include "kernels/runtime/records.h"

namespace fleetpeak::kernels {

struct Pipe {
  /// Its name in the catalog.
  std::string_view kernel;
  void (*entry)(PipeArguments);
  int threads;
  /// Of one block, which is one SM.
  double ops_per_pass;
  /// For the timed launches. It knows its answer.
  Workload (*timed)(std::uint64_t seed);
  /// For the digest; null where the timed operands are random in every bit already.
  Workload (*random)(std::uint64_t seed);
  /// Of a pipe with `random`. Its kernel takes any bits as operands, so they can be made on the card.
  NumberFormat operand{};
};

}  // namespace fleetpeak::kernels
