// A fabric that answers at once with what a real one would show.
#pragma once

#include <string>

#include "worker/simulator/fleet.h"

namespace fleetpeak::worker {

/// What one port of a node carries in a test with these hosts.
double gb_per_s_towards(const Fleet& fleet, const std::string& name, int port,
                        const std::vector<std::string>& hosts, const std::string& test, bool under_load);

pb::Port simulated_port(const Fleet& fleet, const std::string& host, int number);

/// The host's ports, and the figures of one exchange. Both ends get the same for one `occasion`.
pb::Network simulated_exchange(const Fleet& fleet, const std::string& host, const std::string& partner,
                               const std::string& occasion);

bool has_network_fault(const Fleet& fleet);

}  // namespace fleetpeak::worker
