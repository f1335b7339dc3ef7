// The screen's units with a fault in each. Linked into a program, they take the place of the sound ones.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace fleetpeak::kernels::screen {

struct PlantedFault {
  std::string unit;
  int sm = 0;
  /// It flips one bit of a result when so many chosen bits of the operands have chosen values.
  int operand_bits = 0;
};

/// Each unit's is on an SM of its own, as far as the card has that many. `draw` chooses the SMs and the bits.
/// A program that does not call this gets the faults of draw 1.
std::vector<PlantedFault> plant_faults(std::uint64_t draw);

}  // namespace fleetpeak::kernels::screen
