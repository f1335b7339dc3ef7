#include "worker/fabric/ports.h"

#include <array>
#include <fstream>
#include <sstream>

#include "worker/node/files.h"

namespace fleetpeak::worker {
namespace {

namespace fs = std::filesystem;

// Of the payload. One rail of sixteen has three times this.
constexpr double least_used_share = 0.02;

// Bridges, bonds, VLANs and tunnels give their type first. One end of a container's veth pair has none.
bool has_device_type(const fs::path& interface) {
  return first_value<std::string>(interface / "uevent").value_or("").starts_with("DEVTYPE=");
}

std::optional<std::uint64_t> rdma_bytes(const fs::path& port) {
  // InfiniBand and RoCE count words of four bytes. EFA has counters of its own.
  for (const auto& [out, in, unit] : {std::tuple("counters/port_xmit_data", "counters/port_rcv_data", 4),
                                      std::tuple("hw_counters/tx_bytes", "hw_counters/rx_bytes", 1)}) {
    if (const auto sent = first_value<std::uint64_t>(port / out))
      return (*sent + first_value<std::uint64_t>(port / in).value_or(0)) * unit;
  }
  return std::nullopt;
}

double growth(std::optional<std::uint64_t> before, std::optional<std::uint64_t> now) {
  return before && now > before ? static_cast<double>(*now - *before) : 0;
}

}  // namespace

PortWatch::PortWatch(std::set<std::string> addressed, fs::path root)
    : addressed_(std::move(addressed)), root_(std::move(root)), first_(read()) {}

void PortWatch::read_interfaces(std::map<std::string, Reading>& readings) const {
  // Unlike /sys, this is always of the process's own namespace.
  std::ifstream table(root_ / "proc/self/net/dev");
  for (std::string line; std::getline(table, line);) {
    const std::size_t colon = line.find(':');
    if (colon == std::string::npos) continue;
    std::istringstream fields(line.replace(colon, 1, " "));
    std::string name;
    // Eight columns of what was received, and then those of what was sent. Both start with the bytes.
    std::array<std::uint64_t, 9> columns{};
    fields >> name;
    for (std::uint64_t& column : columns) fields >> column;
    if (name == "lo") continue;

    const fs::path interface = root_ / "sys/class/net" / name;
    Reading& reading = readings[name];
    reading.port.set_name(name);
    reading.tcp_bytes = columns.front() + columns.back();
    reading.minor = is_there(interface / "device") ? is_there(interface / "device/physfn")
                                                   : !addressed_.contains(name) || has_device_type(interface);
    if (const auto state = first_value<std::string>(interface / "operstate"))
      reading.port.set_up(state == "up" || state == "unknown");
    if (const auto mbit = first_value<double>(interface / "speed"); mbit > 0 && reading.port.up())
      reading.port.set_gbit_per_s(*mbit / 1000);
  }
}

void PortWatch::read_rdma_ports(std::map<std::string, Reading>& readings) const {
  constexpr int active_state = 4;
  for (const fs::path& adapter : entries_of(root_ / "sys/class/infiniband")) {
    for (const fs::path& port : entries_of(adapter / "ports")) {
      const std::string name = adapter.filename().string() + ":" + port.filename().string();
      Reading& reading = readings[name];
      reading.port.set_name(name);
      reading.port.set_rdma(true);
      reading.rdma_bytes = rdma_bytes(port);
      reading.minor = is_there(adapter / "device/physfn");
      // These read "4: ACTIVE" and "400 Gb/sec (4X NDR)".
      if (const auto state = first_value<int>(port / "state")) reading.port.set_up(state == active_state);
      if (const auto rate = first_value<double>(port / "rate"); rate > 0 && reading.port.up())
        reading.port.set_gbit_per_s(*rate);

      // Its IP interface is the same cable. Those count their ports from 0.
      for (const fs::path& interface : entries_of(adapter / "device/net")) {
        const auto same = readings.find(interface.filename());
        if (same == readings.end() ||
            std::to_string(first_value<int>(interface / "dev_port").value_or(0) + 1) != port.filename()) {
          continue;
        }
        reading.tcp_bytes = reading.tcp_bytes.value_or(0) + *same->second.tcp_bytes;
        readings.erase(same);
      }
    }
  }
}

std::map<std::string, PortWatch::Reading> PortWatch::read() const {
  std::map<std::string, Reading> readings;
  read_interfaces(readings);
  read_rdma_ports(readings);
  return readings;
}

pb::Network PortWatch::look(std::uint64_t payload_bytes) const {
  const auto payload = static_cast<double>(payload_bytes);
  pb::Network network;
  double all_tcp = 0;
  double all_rdma = 0;
  for (auto& [name, reading] : read()) {
    if (const auto first = first_.find(name); first != first_.end()) {
      const double tcp = growth(first->second.tcp_bytes, reading.tcp_bytes);
      const double rdma = growth(first->second.rdma_bytes, reading.rdma_bytes);
      all_tcp += tcp;
      all_rdma += rdma;
      if (reading.tcp_bytes || reading.rdma_bytes)
        reading.port.set_used(payload > 0 && std::max(tcp, rdma) >= least_used_share * payload);
    }
    if (!reading.minor || reading.port.used()) *network.add_ports() = reading.port;
  }
  // TCP over InfiniBand moves both kinds of counter.
  network.set_transport(payload == 0              ? "unknown"
                        : all_tcp >= payload / 2  ? "tcp"
                        : all_rdma >= payload / 2 ? "rdma"
                                                  : "unknown");
  return network;
}

}  // namespace fleetpeak::worker
