// How a node is built and set up, and how like nodes are.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/statistics.h"
#include "coordinator/judge/inspection/survey.h"

namespace fleetpeak::coordinator {

namespace fact {
inline constexpr const char* cpus = "number of CPUs";
inline constexpr const char* memory = "memory in GiB";
inline constexpr const char* ports = "number of ports up";
inline constexpr const char* driver = "driver";
inline std::string rate_of_port(const std::string& name) { return "rate of " + name; }
inline std::string width_at(const std::string& bus_id) { return "PCIe width at " + bus_id; }
}  // namespace fact

/// Nodes of one product and GPU model are alike. Empty where the product is not known.
std::string setup_kind(const pb::Node& node);
pb::Setup setup_of(const pb::Node& node, const Survey& survey);
/// It is a name or a version, and no figure that could fall short.
bool is_version(const pb::Setup::Fact& fact);

class LikeSetups {
 public:
  void add(const pb::Setup& setup);

  struct Usual {
    std::string value;
    std::size_t nodes = 0;
    double number() const { return std::atof(value.c_str()); }
  };
  /// What two or more like nodes have, if they are more than half of those that tell it. All tell of a port.
  std::optional<Usual> usual(const std::string& kind, const std::string& name) const;

 private:
  std::map<std::string, std::map<std::string, Tally<std::string>>> facts_;
};

}  // namespace fleetpeak::coordinator
