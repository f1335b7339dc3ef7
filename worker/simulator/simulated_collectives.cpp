#include "worker/simulator/simulated_collectives.h"

#include <algorithm>
#include <cmath>

#include "catalog/collectives.h"
#include "catalog/pcie.h"
#include "common/hostlist.h"
#include "common/input.h"
#include "worker/simulator/simulated_network.h"
#include "worker/simulator/simulated_node.h"

namespace fleetpeak::worker {
namespace {

// Estimates, shaped after published results of nccl-tests.
constexpr double rail_share_of_pcie = 0.85;
constexpr double share_without_gpudirect = 0.4;
constexpr double ring_share_of_pcie = 0.6;
constexpr double through_host_gb_per_s = 9;
constexpr double all_to_all_share = 0.95;
constexpr double nvlink_latency_us = 18;
constexpr double network_latency_us = 14;
constexpr unsigned least_ranks_for_nvls = 8;

/// The cards share the ports out evenly. Nothing for one that has none to itself.
std::optional<int> port_of_card(const NodeKind& kind, int card) {
  if (kind.ports >= kind.gpus) return card;
  const int port = card * kind.ports / kind.gpus;
  return card == 0 || (card - 1) * kind.ports / kind.gpus < port ? std::optional(port) : std::nullopt;
}

/// One node in one trial.
struct End {
  const Fleet& fleet;
  const pb::TrialOrder& order;
  std::string name;
  std::vector<int> cards;
  const SimulatedHost& host = fleet.hosts.at(name);
  const NodeKind& kind = fleet.kinds[host.kind];

  bool bears(const Fault& fault) const {
    return (fault.tests.empty() || std::ranges::count(fault.tests, order.test()) > 0) &&
           (!fault.gpu || std::ranges::count(cards, *fault.gpu) > 0);
  }
  /// A fault of a card's own work has to name the test.
  const Fault* named_fault(pb::Code code) const {
    const auto found = std::ranges::find_if(host.faults, [&](const Fault& fault) {
      return fault.kind == code && !fault.tests.empty() && bears(fault);
    });
    return found == host.faults.end() ? nullptr : &*found;
  }
  bool has(Cause cause, std::optional<int> port = std::nullopt) const {
    return std::ranges::any_of(host.faults, [&](const Fault& fault) {
      return fault.cause == cause && bears(fault) && (!port || fault.port.value_or(*port) == *port);
    });
  }
  bool goes_through_host() const {
    return has(Cause::indirect) || std::ranges::any_of(cards, [&](int card) {
             return kind.nvlinks > 0 && numbered_slot(fleet, name, card).nvlinks_up() == 0;
           });
  }
  bool has_gpudirect(std::optional<int> port) const {
    return !has(Cause::no_gpudirect, port) && !has(Cause::far, port) && !has(Cause::tcp);
  }
  double pcie() const { return pcie_gb_per_s(kind.card.max_pcie_generation(), kind.card.max_pcie_width()); }

  /// Of a ring through its cards.
  double ring_gb_per_s() const {
    if (goes_through_host()) return through_host_gb_per_s;
    double least = INFINITY;
    for (const int card : cards) {
      const Slot slot = numbered_slot(fleet, name, card);
      const Fault* slow = slot.fault(pb::SLOW_GPU_LINK, order.test());
      const bool loses = slow != nullptr && slow->links_down == 0 && slow->cause == Cause::usual;
      least = std::min(least, (kind.nvlinks > 0 ? slot.nvlinks_up() * kind.sound.nvlink_ring_gb_per_s
                                                : pcie() * ring_share_of_pcie) *
                                  (loses ? 1 - slow->loss : 1));
    }
    return least;
  }

  double rail_gb_per_s(int port, const std::vector<std::string>& others) const {
    const double wire = gb_per_s_towards(fleet, name, port, others, order.test(), !order.pair());
    const bool direct = has_gpudirect(port) || has(Cause::tcp);
    return std::min(wire * (direct ? 1 : share_without_gpudirect),
                    kind.card.c2c() ? INFINITY : pcie() * rail_share_of_pcie);
  }
};

std::vector<End> ends_of_trial(const Fleet& fleet, const pb::TrialOrder& order) {
  std::vector<End> ends;
  for (const std::string& host : expand_hostlist(order.hosts())) ends.push_back({fleet, order, host});
  for (End& end : ends) {
    for (int card = 0; card < end.kind.gpus; ++card) {
      if (!order.pair() || std::ranges::count(order.cards(), card) > 0) end.cards.push_back(card);
    }
  }
  return ends;
}

/// A ring's data are spread evenly over the rails, so the slowest sets the pace.
double network_gb_per_s(const End& end, const std::vector<std::string>& hosts) {
  double slowest = INFINITY;
  int rails = 0;
  for (const int card : end.cards) {
    const std::optional<int> port = port_of_card(end.kind, card);
    // NCCL goes round a port that is down.
    if (!port || !simulated_port(end.fleet, end.name, *port).up()) continue;
    slowest = std::min(slowest, end.rail_gb_per_s(*port, hosts));
    ++rails;
  }
  return rails > 0 ? slowest * rails : 0;
}

pb::NcclPath path_of_end(const End& end, bool over_network, bool several_nodes, bool nvls) {
  pb::NcclPath path;
  const std::optional<int> port = end.order.pair() ? port_of_card(end.kind, end.cards.front()) : std::nullopt;
  if (end.cards.size() > 1 || !over_network)
    path.add_transports(end.goes_through_host() ? "SHM" : several_nodes && !over_network ? "MNNVL" : "P2P");
  path.set_nvls(nvls);
  path.set_net(end.has(Cause::tcp) ? "Socket" : "IB");
  if (!over_network) return path;
  path.add_transports("NET");
  path.set_gpudirect(end.has_gpudirect(port));
  path.set_data_direct(path.gpudirect() && end.kind.card.c2c() && end.kind.network_gbit_per_s > 400);
  if (end.has(Cause::tcp)) {
    path.add_ports("eth0");
  } else if (port) {
    path.add_ports(simulated_port(end.fleet, end.name, *port).name());
  }
  return path;
}

void add_curve(const pb::TrialOrder& order, Operation operation, double gb_per_s, double latency_us,
               Dice& noise, pb::Trial& trial) {
  pb::Collective& collective = *trial.add_collectives();
  collective.set_name(name_of_operation(operation));
  collective.set_bytes(order.pair() ? largest_pair_message_bytes : largest_message_bytes);
  collective.set_bus_gb_per_s(gb_per_s * (1 + 0.006 * noise.normal()));
  collective.set_latency_us(latency_us * (1 + 0.05 * noise.normal()));
  for (int power = 13; !order.pair() && power <= 33; power += 2) {
    const double moved = std::exp2(power) * bus_factor(operation, order.ranks());
    pb::Collective::Point& point = *collective.add_points();
    point.set_bytes(std::exp2(power));
    point.set_bus_gb_per_s(moved / (moved / gb_per_s + latency_us * 1e3));
  }
  for (int window = 0; order.seconds() > longest_short_trial_seconds && window < 20; ++window)
    collective.add_windows(gb_per_s * (1 + 0.006 * noise.normal()));
}

}  // namespace

void add_simulated_rails(const Fleet& fleet, const std::string& host, pb::NcclSetup& setup) {
  const pb::TrialOrder any;
  const End end{fleet, any, host};
  end.kind.nccl.empty() ? setup.set_lack("libnccl.so.2: it is not installed")
                        : setup.set_version(end.kind.nccl);
  for (pb::NcclCard& card : *setup.mutable_cards()) {
    const std::optional<int> number = port_of_card(end.kind, static_cast<int>(card.card()));
    if (!number) continue;
    const pb::Port port = simulated_port(fleet, host, *number);
    card.set_port(port.name());
    card.set_port_down(!port.up());
    if (port.up()) card.set_line_gb_per_s(port.gbit_per_s() / 8);
    card.set_far(end.has(Cause::far, number));
  }
  for (int port = end.kind.gpus; port < end.kind.ports; ++port)
    setup.add_other_ports(simulated_port(fleet, host, port).name());
}

SimulatedTrial::SimulatedTrial(const Fleet& fleet, const pb::TrialOrder& order, const std::string& occasion) {
  const std::vector<End> ends = ends_of_trial(fleet, order);
  const std::vector<std::string> hosts = expand_hostlist(order.hosts());
  const Among among = among_of(order.test());
  const auto in_first_clique = [&](const End& end) {
    return end.host.domain > 0 && end.host.domain == ends[0].host.domain && !end.has(Cause::clique);
  };
  const bool over_network =
      ends.size() > 1 && (order.on_rail() || !std::ranges::all_of(ends, in_first_clique));
  const bool nvls =
      order.ranks() >= least_ranks_for_nvls && std::ranges::all_of(ends, [](const End& end) {
        return end.kind.sound.nvls_gain > 1 && !end.has(Cause::no_nvls) && !end.goes_through_host();
      });
  double ring = INFINITY;
  double network = INFINITY;
  double pace = 1;
  std::map<std::size_t, int> in_domains;
  common_.set_verified(true);
  for (const End& end : ends) {
    if (!over_network || end.cards.size() > 1) ring = std::min(ring, end.ring_gb_per_s());
    if (over_network) network = std::min(network, network_gb_per_s(end, hosts));
    ++in_domains[end.has(Cause::clique) ? 0 : end.host.domain];
    if (const Fault* slow = end.named_fault(pb::SLOW)) pace = std::min(pace, 1 - slow->loss);
    if (end.named_fault(pb::WRONG_RESULT) != nullptr) common_.set_verified(false);
    if (const Fault* lost = end.named_fault(pb::GPU_LOST))
      lost_cards_[end.name] = lost->gpu.value_or(end.cards.front());
    hangs_ |= end.named_fault(pb::GPU_HANG) != nullptr;
    paths_[end.name] = path_of_end(end, over_network, ends.size() > 1, nvls);
  }
  hangs_ |= std::min({ring, network, pace}) == 0;
  if (!common_.verified()) common_.set_mismatch("1 word differs");
  if (hangs_ || !lost_cards_.empty()) {
    if (common_.verified()) common_.clear_verified();
    common_.set_trouble(hangs_ ? "the trial did not end in time" : "another member gave up");
    return;
  }

  Dice noise = Dice(fleet.seed).of(occasion).of(order.test()).of(order.round()).of(order.number());
  const double latency_us =
      (over_network ? network_latency_us : nvlink_latency_us) * std::log2(order.ranks()) / pace;
  const auto cards = static_cast<double>(ends[0].cards.size());
  // A ring leaves an NVLink domain over the rails of all its nodes.
  const int sharing =
      order.pair() || in_domains.contains(0)
          ? 1
          : std::ranges::min_element(in_domains, {}, [](const auto& each) { return each.second; })->second;
  for (const Operation operation :
       order.pair() ? std::vector{Operation::broadcast, Operation::broadcast} : operations_among(among)) {
    const double gain = operation == Operation::all_reduce && nvls ? ends[0].kind.sound.nvls_gain : 1;
    // In an all-to-all each card sends all but its own node's share over its one rail.
    const double speed = operation != Operation::all_to_all
                             ? std::min(ring * gain, network * sharing)
                             : all_to_all_share * std::min(ring, network / cards * (order.ranks() - 1) /
                                                                     std::max(1.0, order.ranks() - cards));
    add_curve(order, operation, speed * pace, latency_us, noise, common_);
  }
}

pb::Trial SimulatedTrial::seen_by(const std::string& host, unsigned rank) const {
  pb::Trial trial = common_;
  *trial.mutable_path() = paths_.at(host);
  for (pb::Collective& collective : *trial.mutable_collectives()) {
    if (rank > 0) collective.clear_points();
  }
  if (const auto lost = lost_cards_.find(host); lost != lost_cards_.end()) {
    trial.set_trouble("the memory gave an error that ECC could not correct");
    trial.set_blame(pb::Trial::CARD);
    trial.set_card(lost->second);
  }
  return trial;
}

}  // namespace fleetpeak::worker
