// One [[nodes]] entry of a fleet file: its nodes, and what their cards can do.
#pragma once

#include <fleetpeak/peaks.hpp>
#include <map>
#include <string>
#include <vector>

#include "common/toml_section.h"
#include "proto/messages.h"
#include "worker/simulator/healthy.h"
#include "worker/simulator/mig.h"

namespace fleetpeak::worker {

inline constexpr int max_gpus_per_node = 64;
inline constexpr int max_nvlinks = 36;
inline constexpr int max_ports = 64;

struct SimulatedPipe {
  double ops_per_clock_per_sm = 0;
  double clock_mhz = 0;
  /// Absent where the pipe has no sparse mode.
  std::optional<double> sparse_ops_per_clock_per_sm;
};

struct NodeKind {
  int gpus = 0;
  /// What every card of this kind reports of itself.
  pb::Gpu card;
  int cc = 0;
  std::map<std::string, SimulatedPipe> pipes;
  double dram_gb_per_s = 0;
  bool hbm = true;
  /// The most that a card draws, also where it reports no limit.
  double power_w = 0;
  SoundCard sound;
  /// Of each card. Empty where MIG is off.
  std::vector<Slice> slices;
  std::string driver;
  /// NVML lists no processes, as in many containers.
  bool container = false;
  /// The slowest bridge between a card and the processor, also where sysfs hides it.
  unsigned host_pcie_generation = 0;
  unsigned host_pcie_width = 0;
  /// Of each card, all to a switch.
  int nvlinks = 0;
  double network_gbit_per_s = 0;
  /// MPI's traffic takes the first.
  int ports = 0;
  /// The nodes in each NVLink domain; 0 where NVLink ends at the node.
  int nvlink_domain = 0;
  /// NCCL's version; empty where it is not installed.
  std::string nccl;
};

/// The first table is the built-in one. Throws InputError.
NodeKind read_node_kind(const TomlSection& section, const std::vector<peaks::Table>& tables);

}  // namespace fleetpeak::worker
