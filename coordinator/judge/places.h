// The switches, racks and NVLink cliques that nodes belong to.
#pragma once

#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "proto/messages.h"

namespace fleetpeak::coordinator {

inline constexpr const char* switch_kind = "switch";
inline constexpr const char* clique_kind = "clique";
inline constexpr std::size_t most_places_of_a_node = 16;

class Topology {
 public:
  /// The nearest switch first. Those beyond the limit are dropped.
  void add(const std::string& host, const std::string& kind, const std::string& name);
  bool empty() const { return places_.empty(); }

  /// A name matches in any letter case, with or without its domain.
  std::span<const pb::Place> places_of(const std::string& host) const;
  /// They take the place of those that it had. An empty topology changes nothing.
  void place(pb::Node& node) const;
  void place(pb::Report& report) const;

 private:
  std::unordered_map<std::string, std::vector<pb::Place>> places_;
  /// By a name without its domain. Empty where several have it.
  std::unordered_map<std::string, std::string> full_names_;
};

bool is_switch(const pb::Place& place);
/// Its nearest switch, or failing that its block or rack. Empty where none is known.
std::string leaf_of(const pb::Node& node);

/// The one that all of its cards in the tests on NCCL are in. Empty where there is none.
std::string clique_of(const pb::NcclSetup& setup);
/// By its inspection.
void add_clique_place(pb::Node& node);

}  // namespace fleetpeak::coordinator
