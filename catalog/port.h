// Which RDMA ports belong together.
#pragma once

#include <string>

#include "proto/messages.h"

namespace fleetpeak {

/// "mlx5_0", of "mlx5_0:1".
inline std::string adapter_of(const pb::PortState& port) {
  return port.name().substr(0, port.name().rfind(':'));
}

/// The same for the ports of one board, which may be several functions on the bus.
inline std::string slot_of_port(const pb::PortState& port) {
  return port.pci_bus_id().empty() ? adapter_of(port)
                                   : port.pci_bus_id().substr(0, port.pci_bus_id().rfind('.'));
}

}  // namespace fleetpeak
