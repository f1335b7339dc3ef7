// The way that NCCL's data took.
#pragma once

#include <algorithm>
#include <string>

#include "common/input.h"
#include "proto/messages.h"

namespace fleetpeak {

inline void add_path_name(const std::string& name, google::protobuf::RepeatedPtrField<std::string>& names) {
  constexpr int most_names = 64;
  if (names.size() < most_names && std::ranges::count(names, name) == 0) *names.Add() = one_line(name);
}

/// What holds for the ranks of both: GPUDirect and NVLS only if each has them, and sockets if either does.
inline void merge_path(const pb::NcclPath& other, pb::NcclPath& path) {
  for (const std::string& transport : other.transports())
    add_path_name(transport, *path.mutable_transports());
  for (const std::string& port : other.ports()) add_path_name(port, *path.mutable_ports());
  if (path.net().empty() || other.net() == "Socket") path.set_net(other.net());
  if (other.has_gpudirect()) {
    path.set_data_direct(other.data_direct() && (!path.has_gpudirect() || path.data_direct()));
    path.set_gpudirect(other.gpudirect() && (!path.has_gpudirect() || path.gpudirect()));
  }
  if (other.has_nvls()) path.set_nvls(other.nvls() && (!path.has_nvls() || path.nvls()));
}

/// "P2P with NVLS and IB with GPUDirect".
inline std::string path_text(const pb::NcclPath& path) {
  const auto has = [&](const char* transport) {
    return std::ranges::count(path.transports(), transport) > 0;
  };
  std::vector<std::string> ways;
  if (has("MNNVL") || has("P2P"))
    ways.push_back(std::string(has("MNNVL") ? "NVLink between nodes" : "P2P") +
                   (path.nvls() ? " with NVLS" : ""));
  if (has("SHM")) ways.emplace_back("host memory");
  if (has("NET") && path.net() == "Socket") {
    ways.emplace_back("sockets");
  } else if (has("NET")) {
    ways.push_back(path.net() + (path.gpudirect() ? " with GPUDirect" : " without GPUDirect"));
  }
  if (has("COLLNET")) ways.emplace_back("SHARP");
  return joined(ways, " and ");
}

}  // namespace fleetpeak
