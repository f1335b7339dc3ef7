// How each test of a card is simulated.
#pragma once

#include <string>

#include "kernels/runtime/measurement.h"

namespace fleetpeak::worker {

struct SimulatedTest {
  /// What a sound card reaches where the table does not say: a share of its pipe's rate or of its memory's
  /// peak; of a cache, bytes per clock per SM; and in a test of no kind, the figure itself. Links, the
  /// soak and the screen have models of their own.
  double reaches = 0;
  /// The same with GDDR memory, where that differs.
  double reaches_with_gddr = 0;
  /// The test whose share in the table stands for this one's.
  std::string as_fast_as;
  /// The pipe that does the work, where the test's record names none.
  std::string pipe;
  /// Makes the measurement look like the test's own. `dram_tb_per_s` is what the card's memory gives.
  void (*shape)(kernels::Measurement& measured, const SimulatedTest& test, double dram_tb_per_s) = nullptr;
};

/// Null for a test that has no simulation.
const SimulatedTest* find_simulated_test(const std::string& name);

}  // namespace fleetpeak::worker
