// Slurm's host lists: "gpu[001-016,020],login1".
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace fleetpeak {

inline constexpr std::size_t max_hosts = 200'000;
inline constexpr std::size_t max_host_length = 253;

/// Throws InputError with the cause, for the caller to place.
std::vector<std::string> expand_hostlist(std::string_view list);

std::string compress_hostlist(std::vector<std::string> hosts);

/// To scontrol "gpu[1-9]", "a,b" and "ALL" are many nodes, and a worker can call itself anything.
bool names_one_node(const std::string& host);

/// The order in which people list hosts: gpu9 before gpu10.
bool natural_less(std::string_view a, std::string_view b);

}  // namespace fleetpeak
