// What a worker could not read, where the judge has to tell that from its being gone.
#pragma once

#include <algorithm>
#include <string>

#include "proto/messages.h"

namespace fleetpeak::unread {

inline constexpr const char* recovery = "the recovery action";
inline constexpr const char* all_ports = "the state of its ports";
inline std::string port(const std::string& name) { return "the state of " + name; }

inline bool has(const pb::Node& node, const std::string& what) {
  return std::ranges::any_of(node.inspections(), [&](const pb::Inspection& inspection) {
    return std::ranges::count(inspection.unread(), what, &pb::Unread::what) > 0;
  });
}

}  // namespace fleetpeak::unread
