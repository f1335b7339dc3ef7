#include "coordinator/judge/places.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <set>

#include "common/input.h"

namespace fleetpeak::coordinator {
namespace {

std::string without_domain(const std::string& host) {
  const bool is_address = host.find_first_not_of("0123456789.") == std::string::npos;
  return is_address ? host : host.substr(0, host.find('.'));
}

}  // namespace

void Topology::add(const std::string& host, const std::string& kind, const std::string& name) {
  const std::string key = lowercase(host);
  std::vector<pb::Place>& places = places_[key];
  if (std::string& full = full_names_.try_emplace(without_domain(key), key).first->second; full != key)
    full.clear();
  const auto is_it = [&](const pb::Place& place) { return place.kind() == kind && place.name() == name; };
  if (places.size() == most_places_of_a_node || std::ranges::any_of(places, is_it)) return;
  places.emplace_back().set_kind(kind);
  places.back().set_name(name);
}

std::span<const pb::Place> Topology::places_of(const std::string& host) const {
  const std::string key = lowercase(host);
  auto found = places_.find(key);
  if (found == places_.end()) found = places_.find(without_domain(key));
  if (found == places_.end() && full_names_.contains(key)) found = places_.find(full_names_.at(key));
  return found == places_.end() ? std::span<const pb::Place>() : found->second;
}

void Topology::place(pb::Node& node) const {
  if (empty()) return;
  erase_where(*node.mutable_places(), [](const pb::Place& place) { return place.kind() != clique_kind; });
  for (const pb::Place& place : places_of(node.host())) *node.add_places() = place;
}

void Topology::place(pb::Report& report) const {
  for (pb::Node& node : *report.mutable_nodes()) place(node);
  const auto is_listed = [&](const pb::Node& node) { return !places_of(node.host()).empty(); };
  if (!empty() && std::ranges::none_of(report.nodes(), is_listed))
    spdlog::warn("--topology lists none of these nodes, so they are in no groups");
}

bool is_switch(const pb::Place& place) {
  return std::ranges::any_of(std::array{switch_kind, "leaf", "spine"},
                             [&](const char* word) { return place.kind().find(word) != std::string::npos; });
}

std::string leaf_of(const pb::Node& node) {
  const auto nearness = [](const pb::Place& place) {
    return place.kind().find("leaf") != std::string::npos      ? 0
           : is_switch(place)                                  ? 1
           : place.kind() == "block" || place.kind() == "rack" ? 2
                                                               : 3;
  };
  const auto nearest = std::ranges::min_element(node.places(), {}, nearness);
  return nearest == node.places().end() || nearness(*nearest) == 3 ? "" : nearest->name();
}

std::string clique_of(const pb::NcclSetup& setup) {
  const auto differs = [&](const pb::NcclCard& card) { return card.clique() != setup.cards(0).clique(); };
  return setup.cards().empty() || std::ranges::any_of(setup.cards(), differs) ? "" : setup.cards(0).clique();
}

void add_clique_place(pb::Node& node) {
  std::set<std::string> cliques;
  for (const pb::Inspection& inspection : node.inspections()) {
    for (const pb::CardState& card : inspection.cards()) {
      if (inspection.stage() == 0 && !card.fabric().cluster().empty())
        cliques.insert(fmt::format("{}.{}", card.fabric().cluster(), card.fabric().clique()));
    }
  }
  if (cliques.size() != 1 || std::ranges::count(node.places(), clique_kind, &pb::Place::kind) > 0) return;
  pb::Place& place = *node.add_places();
  place.set_kind(clique_kind);
  place.set_name(*cliques.begin());
}

}  // namespace fleetpeak::coordinator
