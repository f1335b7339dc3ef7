// A simulated fleet, as its TOML file describes it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "proto/messages.h"
#include "worker/simulator/node_kind.h"

namespace fleetpeak::worker {

/// Which of several physical causes a fault has.
enum class Cause {
  usual,
  /// Of a low clock.
  power_cap,
  application_clocks,
  /// Of a power limit: it is the Grace module's.
  module,
  /// Of poor cooling: the memory is the hot part.
  memory,
  /// Of a memory error.
  corrected_errors,
  /// Of a driver error.
  failed_probe,
  /// Of a slow link between cards: the copies go through the host's memory.
  indirect,
  /// Of a slow network: the RDMA ports stay idle.
  tcp,
  /// Of a slow network: the port's rate does not show the loss; it is only between these nodes and all
  /// others; it is only in a collective of whole nodes; the data go through host memory, or do so because the
  /// adapter is far from its card.
  hidden,
  uplink,
  load,
  no_gpudirect,
  far,
  /// Of a slow link between cards: the NVSwitches do not reduce.
  no_nvls,
  /// Of a fabric error: the node is in a clique of its own.
  clique,
  /// Of a wrong result: it does not show again when its launch is repeated; or all SMs give the same one.
  passing,
  all_sms,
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
  Cause cause = Cause::usual;
  unsigned xid = 0;
  /// For a wrong result: only this unit of `screen` gives it.
  std::string unit;
  /// Its place in the file, the same on all of its hosts.
  std::size_t entry = 0;
};

struct SimulatedHost {
  std::size_t kind = 0;
  std::vector<Fault> faults;
  /// Its NVLink domain, from 1.
  std::size_t domain = 0;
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
