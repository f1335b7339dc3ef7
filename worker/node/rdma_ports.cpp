#include "worker/node/rdma_ports.h"

#include <algorithm>
#include <array>
#include <map>

#include "catalog/unread.h"
#include "logs/bus_id.h"
#include "worker/node/files.h"

namespace fleetpeak::worker {
namespace {

namespace fs = std::filesystem;

// A node has a few tens at most.
constexpr int most_ports = 128;
constexpr double switch_port_gbit_per_s = 100;
constexpr int functions_of_switch_bridge = 4;

struct Adapter {
  fs::path folder, device;
  std::string bus_id;
};

std::map<std::string, Adapter> adapters_in(const fs::path& root) {
  std::map<std::string, Adapter> adapters;
  for (const fs::path& folder : entries_of(root / "sys/class/infiniband")) {
    std::error_code none;
    const std::string device = fs::read_symlink(folder / "device", none).filename();
    adapters[folder.filename()] = {folder, folder / "device", logs::bus_id_in(device)};
  }
  // A container or a copy of the tree may lack the class's links.
  if (!adapters.empty()) return adapters;
  for (const fs::path& device : entries_of(root / pci_devices)) {
    for (const fs::path& folder : entries_of(device / "infiniband"))
      adapters[folder.filename()] = {folder, device, logs::bus_id_in(device.filename().string())};
  }
  return adapters;
}

// In a virtual machine a virtual function has no `physfn`, and is the port that jobs use.
bool carries_no_jobs(const std::string& name, const Adapter& adapter) {
  return is_there(adapter.device / "physfn") || name.starts_with("smi") || name.starts_with("rxe") ||
         name.starts_with("siw");
}

// Its product data say so, which only root may read. To others it shows as four InfiniBand ports in one slot.
bool manages_switches(const Adapter& adapter, const std::map<std::string, Adapter>& all) {
  const auto is_like_one = [](const Adapter& other) {
    return first_line(other.folder / "ports/1/link_layer") == "InfiniBand" &&
           first_value<double>(other.folder / "ports/1/rate") <= switch_port_gbit_per_s &&
           !is_there(other.device / "physfn");
  };
  if (adapter.bus_id.empty() || first_line(adapter.folder / "hca_type") != "MT4129" || !is_like_one(adapter))
    return false;
  const std::string slot = adapter.bus_id.substr(0, adapter.bus_id.size() - 1);
  if (std::ranges::count_if(all, [&](const auto& other) {
        return other.second.bus_id.starts_with(slot) && is_like_one(other.second);
      }) >= functions_of_switch_bridge)
    return true;
  std::string data(512, '\0');
  std::ifstream(adapter.device / "vpd", std::ios::binary).read(data.data(), std::ssize(data));
  return data.find("SMDL=SW_MNG") != std::string::npos;
}

/// Of "4: ACTIVE".
std::string state_name(const std::string& text) {
  return lowercase(one_line(text.substr(text.find(':') + 1)));
}

void read_counters(const fs::path& folder, const Adapter& adapter, pb::PortState& port) {
  using Set = void (pb::Counters::*)(std::uint64_t);
  static const std::array<std::pair<const char*, Set>, 6> files{
      {{"link_downed", &pb::Counters::set_link_downs},
       {"link_error_recovery", &pb::Counters::set_link_recoveries},
       {"symbol_error", &pb::Counters::set_symbol_errors},
       {"port_rcv_errors", &pb::Counters::set_receive_errors},
       {"local_link_integrity_errors", &pb::Counters::set_integrity_errors},
       {"excessive_buffer_overrun_errors", &pb::Counters::set_buffer_overruns}}};
  for (const auto& [name, set] : files) {
    if (const auto count = first_value<std::uint64_t>(folder / "counters" / name))
      (port.mutable_counters()->*set)(*count);
  }
  if (!port.ethernet()) return;
  // Not every driver counts an Ethernet port's flaps there. Its interfaces count their ports from 0.
  for (const fs::path& interface : entries_of(adapter.device / "net")) {
    const auto downs = first_value<std::uint64_t>(interface / "carrier_down_count");
    if (!downs ||
        std::to_string(first_value<int>(interface / "dev_port").value_or(0) + 1) != folder.filename())
      continue;
    port.mutable_counters()->set_link_downs(*downs);
    return;
  }
}

pb::PortState read_port(const std::string& name, const fs::path& folder, const Adapter& adapter) {
  pb::PortState port;
  port.set_name(one_line(name + ":" + folder.filename().string()));
  port.set_pci_bus_id(adapter.bus_id);
  port.set_adapter(
      one_line(first_line(adapter.folder / "hca_type") + " " + first_line(adapter.folder / "board_id")));
  port.set_firmware(one_line(first_line(adapter.folder / "fw_ver")));
  port.set_ethernet(first_line(folder / "link_layer") != "InfiniBand");
  const std::string state = state_name(first_line(folder / "state"));
  port.set_up(state.starts_with("active"));
  if (!port.up()) {
    port.set_unmanaged(state.starts_with("init") || state == "armed");
    port.set_state(joined(split(state + "," + state_name(first_line(folder / "phys_state")), ',')));
    return port;
  }
  if (const auto rate = first_value<double>(folder / "rate"); rate > 0) port.set_gbit_per_s(*rate);
  read_counters(folder, adapter, port);
  return port;
}

}  // namespace

bool add_rdma_ports(const fs::path& root, pb::Inspection& inspection) {
  const std::map<std::string, Adapter> adapters = adapters_in(root);
  bool has_switch_ports = false;
  for (const auto& [name, adapter] : adapters) {
    if (carries_no_jobs(name, adapter)) continue;
    // Each reading of such a port's counters puts an error into the kernel's log.
    if (manages_switches(adapter, adapters)) {
      has_switch_ports = true;
      continue;
    }
    for (const fs::path& folder : entries_of(adapter.folder / "ports")) {
      pb::PortState port = read_port(name, folder, adapter);
      if (!port.up() && port.state().empty()) {
        add_unread(inspection, unread::port(port.name()), "sysfs does not give it");
      } else if (inspection.ports_size() < most_ports) {
        if (port.up() && !port.has_counters())
          add_unread(inspection, "ports' error counters", "sysfs has none");
        *inspection.add_ports() = std::move(port);
      }
    }
  }
  // Adapters that have left the bus, or lost their driver, are gone and not hidden.
  const auto is_bound = [](const fs::path& entry) { return is_there(entry / "vendor"); };
  if (adapters.empty() && is_there(root / "sys/module/mlx5_ib") &&
      std::ranges::any_of(entries_of(root / "sys/bus/pci/drivers/mlx5_core"), is_bound)) {
    add_unread(inspection, unread::all_ports, "they are in another network namespace");
  } else if (inspection.ports().empty()) {
    add_unread(inspection, "network ports", "sysfs shows no InfiniBand or RoCE port");
  }
  return has_switch_ports;
}

}  // namespace fleetpeak::worker
