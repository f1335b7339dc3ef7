// Operands for a kernel that loads a tile from memory once and then adds its products up pass after pass. The
// passes set the operations per byte.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace fleetpeak::kernels::intensity {

enum class Unit { fma, mma };

inline constexpr int threads = 256;
/// Loads of 16 bytes in each thread.
inline constexpr int chunks = 8;
inline constexpr std::size_t tile_bytes = std::size_t{16} * chunks * threads;
/// The buffer repeats this many tiles.
inline constexpr int period = 7;
inline constexpr int most_passes = 512;

/// Independent sums in each thread.
inline constexpr int fma_sums = 8;
inline constexpr int mma_sums = 16;
inline constexpr float fma_factor = 7;
/// Whole products are added to this, so no sum is a zero, whose sign would depend on the rounding.
inline constexpr float first_sum = 0.5F;

/// Of one pass: a multiply-add for each float, or one for each half and each of 8 columns.
constexpr double ops_per_byte(Unit unit) { return unit == Unit::fma ? 2.0 / 4 : 2.0 * 8 / 2; }

/// Whole numbers, none zero, whose sums stay exact for `most_passes`.
struct Operands {
  /// One period.
  std::vector<std::uint8_t> tiles;
  /// The other operand of `mma`: two words for each lane.
  std::vector<std::uint32_t> factors;
  /// What a pass adds to each sum of each thread of each tile.
  std::vector<int> gains;
};

Operands make_operands(Unit unit, std::uint64_t seed);
/// One for each tile of the period.
std::vector<std::uint64_t> answers(const Operands& operands, int passes);

}  // namespace fleetpeak::kernels::intensity
