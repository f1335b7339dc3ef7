#include "worker/simulator/simulated_network.h"

#include <fmt/format.h>

#include <algorithm>

#include "catalog/tests.h"
#include "worker/simulator/dice.h"

namespace fleetpeak::worker {
namespace {

// Estimates: this project has measured no RDMA fabric.
constexpr double share_of_port_rate = 0.97;
constexpr double usual_latency_us = 2.4;
// Over the node's Ethernet port.
constexpr double ethernet_gbit_per_s = 50;
constexpr double tcp_gb_per_s = 5;
constexpr double tcp_latency_us = 25;

bool uses_tcp(const SimulatedHost& host) {
  return std::ranges::count(host.faults, Cause::tcp, &Fault::cause) > 0;
}

bool damages_payload(const Fault& fault) {
  return fault.kind == pb::WRONG_RESULT &&
         std::ranges::count(fault.tests, test_of_kind(TestKind::exchange)) > 0;
}

double port_gbit_per_s(const Fleet& fleet, const SimulatedHost& host, int port) {
  double gbit = fleet.kinds[host.kind].network_gbit_per_s;
  for (const Fault& fault : host.faults) {
    if (fault.kind == pb::SLOW_NETWORK && fault.cause == Cause::usual && fault.port == port)
      gbit *= 1 - fault.loss;
  }
  return gbit;
}

bool lies_between(const Fleet& fleet, const Fault& fault, const std::vector<std::string>& hosts) {
  if (fault.cause != Cause::uplink)
    return fault.partner.empty() || std::ranges::count(hosts, fault.partner) > 0;
  return std::ranges::any_of(hosts, [&](const std::string& other) {
    return std::ranges::count(fleet.hosts.at(other).faults, fault.entry, &Fault::entry) == 0;
  });
}

}  // namespace

double gb_per_s_towards(const Fleet& fleet, const std::string& name, int port,
                        const std::vector<std::string>& hosts, const std::string& test, bool under_load) {
  const SimulatedHost& host = fleet.hosts.at(name);
  double speed =
      (uses_tcp(host) ? tcp_gb_per_s : port_gbit_per_s(fleet, host, port) / 8 * share_of_port_rate) *
      (1 + 0.004 * Dice(fleet.seed).of(name).of("adapter").normal());
  for (const Fault& fault : host.faults) {
    const bool slows = fault.cause == Cause::usual
                           ? !fault.port
                           : fault.cause == Cause::hidden || fault.cause == Cause::uplink ||
                                 (fault.cause == Cause::load && under_load);
    if (fault.kind == pb::SLOW_NETWORK && slows && fault.port.value_or(port) == port &&
        (fault.tests.empty() || std::ranges::count(fault.tests, test) > 0) &&
        lies_between(fleet, fault, hosts))
      speed *= 1 - fault.loss;
  }
  return speed;
}

pb::Port simulated_port(const Fleet& fleet, const std::string& host, int number) {
  const double gbit = port_gbit_per_s(fleet, fleet.hosts.at(host), number);
  pb::Port port;
  port.set_name(fmt::format("mlx5_{}:1", number));
  port.set_rdma(true);
  port.set_up(gbit > 0);
  if (gbit > 0) port.set_gbit_per_s(gbit);
  return port;
}

pb::Network simulated_exchange(const Fleet& fleet, const std::string& host, const std::string& partner,
                               const std::string& occasion) {
  const SimulatedHost& own = fleet.hosts.at(host);
  const std::string& test = test_of_kind(TestKind::exchange);
  const double speed = std::min(gb_per_s_towards(fleet, host, 0, {partner}, test, false),
                                gb_per_s_towards(fleet, partner, 0, {host}, test, false));
  pb::Network network;
  const bool tcp = uses_tcp(own) || uses_tcp(fleet.hosts.at(partner));
  network.set_transport(uses_tcp(own) ? "tcp" : "simulated");
  network.set_machine(host);
  for (int number = 0; number < fleet.kinds[own.kind].ports; ++number) {
    pb::Port& port = *network.add_ports() = simulated_port(fleet, host, number);
    port.set_used(number == 0 && port.up() && !uses_tcp(own));
  }
  if (uses_tcp(own)) {
    pb::Port& port = *network.add_ports();
    port.set_name("eth0");
    port.set_up(true);
    port.set_used(true);
    port.set_gbit_per_s(ethernet_gbit_per_s);
  }

  pb::Exchange& exchange = *network.add_exchanges();
  if (speed == 0) {
    exchange.set_trouble("no answer in time");
    return network;
  }
  const auto noise = [&](const std::string& from, const std::string& to, const char* figure) {
    return Dice(fleet.seed).of(occasion).of(from).of(to).of(figure).normal();
  };
  exchange.set_send_gb_per_s(speed * (1 + 0.006 * noise(host, partner, "bandwidth")));
  exchange.set_receive_gb_per_s(speed * (1 + 0.006 * noise(partner, host, "bandwidth")));
  exchange.set_latency_us((tcp ? tcp_latency_us : usual_latency_us) *
                          (1 + 0.08 * noise(std::min(host, partner), std::max(host, partner), "latency")));
  exchange.set_verified(std::ranges::none_of(own.faults, damages_payload) &&
                        std::ranges::none_of(fleet.hosts.at(partner).faults, damages_payload));
  return network;
}

bool has_network_fault(const Fleet& fleet) {
  return std::ranges::any_of(fleet.hosts, [](const auto& host) {
    return std::ranges::any_of(host.second.faults, [](const Fault& fault) {
      return fault.kind == pb::SLOW_NETWORK || damages_payload(fault);
    });
  });
}

}  // namespace fleetpeak::worker
