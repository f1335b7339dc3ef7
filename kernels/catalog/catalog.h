// Which kernel and runner serve a card's test on which chip. Needs no CUDA, so the simulated card reads it
// too.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "kernels/runtime/measurement.h"

namespace fleetpeak::kernels {

struct Rig;
struct PeerCopies;

/// Times and checks a test on an open device. Nothing where the vendor's library has no such work for the
/// chip.
using Runner = std::optional<Measurement>(const Rig& rig, const Request& request);
/// The same between two devices.
using PairRunner = PeerCopies(int own_ordinal, int peer_ordinal, const Request& request);

struct Kernel : KernelInfo {
  /// Null in a build without CUDA.
  std::variant<Runner*, PairRunner*> runner;
  /// It is one of `all_pipes()`, under its name, if the toolkit was able to build it.
  bool is_pipe = false;
};

/// Stands for a chip of a family that does not exist yet, which gets portable PTX alone.
inline constexpr int future_cc = 1000;

/// The kernel for `test` on compute capability `cc` (90 for 9.0), if there is one. The answer is the same in
/// every build, though a toolkit may be too old or too new to compile that kernel.
std::optional<Kernel> find_kernel(std::string_view test, int cc);

/// That kernel, then those that a build without it falls back on.
std::vector<Kernel> find_kernels(std::string_view test, int cc);

/// The one load of a soak that is not a pipe.
inline constexpr std::string_view soak_memory_load = "dram_copy";

struct SoakLoad {
  std::string test;
  KernelInfo kernel;
};

/// The main load first, then those that a long soak rotates through. Empty for a chip that has no kernels.
std::vector<SoakLoad> soak_loads(int cc);

}  // namespace fleetpeak::kernels
