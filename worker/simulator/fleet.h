// A simulated fleet, as its TOML file describes it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "proto/messages.h"

namespace fleetpeak::worker {

struct SimulatedPipe {
  double ops_per_clock_per_sm = 0;
  double clock_mhz = 0;
};

/// The nodes of one [[nodes]] entry, and what their cards can do.
struct NodeKind {
  int gpus = 0;
  /// What every card of this kind reports of itself.
  pb::Gpu card;
  int cc = 0;
  std::map<std::string, SimulatedPipe> pipes;
  double dram_gb_per_s = 0;
  bool hbm = true;
  std::string driver;
  /// NVML lists no processes, as in many containers.
  bool container = false;
  /// Of each card, all to a switch.
  int nvlinks = 0;
  double network_gbit_per_s = 0;
};

struct Fault {
  pb::Code kind = pb::CODE_UNSPECIFIED;
  /// Absent for every card of the node.
  std::optional<int> gpu;
  double loss = 0;
  /// Empty for all the tests that such a fault touches.
  std::vector<std::string> tests;
  /// For a slow host link: it has trained to this width, which then is the whole loss.
  std::optional<unsigned> pcie_width;
  /// For a slow link between cards: so many of its NVLinks are down, which then is the whole loss.
  int links_down = 0;
  /// For a slow network: only the path to this host, or only this port, whose rate shows the loss.
  std::string partner;
  std::optional<int> port;
};

struct SimulatedHost {
  std::size_t kind = 0;
  std::vector<Fault> faults;
};

struct Fleet {
  std::uint64_t seed = 0;
  std::vector<NodeKind> kinds;
  /// In the file's order.
  std::vector<std::string> host_names;
  std::unordered_map<std::string, SimulatedHost> hosts;
};

/// Of a plan that has a simulation. Throws InputError, naming `source`.
Fleet parse_fleet(const pb::Plan& plan, const std::string& source = "fleet");

/// The nodes that a rank stands for. With more ranks than nodes, several ranks land on each.
std::vector<std::string> hosts_of_rank(const Fleet& fleet, int rank, int ranks);

}  // namespace fleetpeak::worker
