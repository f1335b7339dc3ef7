// A unit's kernel as the host sees it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "kernels/runtime/records.h"

namespace fleetpeak::kernels::screen {

/// Of global memory for each block. It is more than any L1 cache holds beside half of the shared memory.
inline constexpr std::size_t scratch_bytes = 192 << 10;
/// Of random bits that the kernel only reads. A copy of them must fit into constant memory.
inline constexpr std::size_t input_bytes = 48 << 10;
/// A tensor map describes the scratch memory in rows of this length, and moves so many of them at once.
inline constexpr unsigned map_row_bytes = 128;
inline constexpr unsigned map_box_rows = 64;

/// How further warps keep the tensor cores busy beside a unit. That changes no answer.
enum class Heater { off, mma_sync, tcgen05 };

struct Arguments {
  /// Its operands are the inputs, and its passes the rounds of each epoch.
  PipeArguments block;
  std::uint64_t seed;
  std::byte* scratch;
  const void* tensor_map;
  /// Gets those that one block has checked.
  std::uint64_t* operations;
  Heater heater;
};

/// What a kernel asks of the host, beyond its launch.
enum Need : unsigned {
  fresh_inputs = 1,
  tensor_map = 2,
  /// It takes just over half of the shared memory, and so leaves the rest to the cache.
  l1_cache = 4,
  /// Its blocks come in clusters of two.
  pairs = 8,
  /// A chip with few FP64 units gives it fewer rounds.
  fp64_pipe = 16,
};

struct Unit {
  /// As in `screen_units`.
  std::string_view name;
  void (*entry)(Arguments);
  int threads;
  int rounds;
  unsigned needs;
  /// A variable in constant memory that is to get a copy of the inputs; null for all units but one.
  const void* constants;
};

/// Those of this build, whichever chip they are for.
std::vector<Unit> built_units();

// A list for each file, which is built for the chips from that compute capability on.
std::vector<Unit> sm60_units();
std::vector<Unit> sm75_units();
std::vector<Unit> sm80_units();
std::vector<Unit> sm89_units();
std::vector<Unit> sm90_units();
/// For 9.0 alone.
std::vector<Unit> sm90a_units();

}  // namespace fleetpeak::kernels::screen
