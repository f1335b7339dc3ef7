// How a sound card of one model behaves: a little better than the least that the table has seen of it.
#pragma once

#include <fleetpeak/peaks.hpp>
#include <map>
#include <optional>
#include <string>

namespace fleetpeak::worker {

struct SoundCard {
  /// Clocks, as shares of the rated one: in a short test off the tensor cores, on them, and in a soak.
  double scalar_clock = 1;
  double tensor_clock = 1;
  double lasting_clock = 1;
  /// A tensor load takes the clock down within milliseconds, long before the driver gives its flag.
  bool capped_at_once = false;
  /// Cards as small as a T4 or an L4 are at their cap under any load.
  bool always_capped = false;
  /// It has no power limit, and falls to its lasting clock over minutes with no flag.
  bool settles_unflagged = false;
  /// By test: of the pipe's peak for a GEMM, and of the memory's. A test that the table lacks is absent.
  std::map<std::string, double> shares;
  /// By test: of the PCIe link's line rate, or over NVLink-C2C the figure itself.
  std::map<std::string, double> host_copies;
  /// Of one NVLink: what the driver reports, and what a copy gets of it.
  double nvlink_gb_per_s = 0;
  double nvlink_copy_gb_per_s = 0;
  /// What one of NCCL's rings gets of it, and how many times as much all-reduce gets with NVLS.
  double nvlink_ring_gb_per_s = 0;
  double nvls_gain = 1;
};

/// `power_w` is the card's default limit, and `dram_gb_per_s` its memory's peak.
SoundCard sound_card(const peaks::Rating& rating, double power_w, double dram_gb_per_s);

}  // namespace fleetpeak::worker
