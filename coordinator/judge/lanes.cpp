#include "coordinator/judge/lanes.h"

#include <algorithm>
#include <cmath>

#include "common/statistics.h"

namespace fleetpeak::coordinator {
namespace {

// An adapter's reads and writes carry more headers than a copy engine's.
constexpr double rdma_share_of_pcie = 0.75;
// Grace passes an adapter's traffic on at the rate of one PCIe 5 x16 link, unless it has a direct way.
constexpr double grace_pcie_gb_per_s = 63;

}  // namespace

std::string name_of_card(unsigned card) { return "GPU " + std::to_string(card); }

double expected_of_rail(const pb::NcclCard& card, const Limits& limits, bool data_direct) {
  const double pcie = card.has_pcie_gb_per_s() ? card.pcie_gb_per_s()
                      : data_direct            ? INFINITY
                                               : grace_pcie_gb_per_s;
  return std::min(card.line_gb_per_s() * limits.line_share, pcie * rdma_share_of_pcie);
}

bool needs_data_direct(const pb::Node& node, const pb::NcclCard& card) {
  return card.line_gb_per_s() > grace_pcie_gb_per_s && std::ranges::any_of(node.gpus(), &pb::Gpu::c2c);
}

bool is_held_to_port(const pb::Lane& lane) {
  const pb::NcclPath& path = lane.path();
  return !lane.port().empty() && (path.net().empty() || path.net() == "Socket" || !path.ports().empty());
}

const pb::NcclCard& card_of_lane(const pb::Node& node, const pb::Lane& lane) {
  const auto found = std::ranges::find(node.nccl().cards(), lane.card(), &pb::NcclCard::card);
  return found == node.nccl().cards().end() ? pb::NcclCard::default_instance() : *found;
}

LaneSet::LaneSet(const pb::Run& run, const std::string& test, const Standards& standards,
                 std::vector<Member> members, bool of_cards)
    : run_(&run), test_(test), standards_(&standards), members_(std::move(members)), of_cards_(of_cards) {
  for (const Member& member : members_) lanes_[&member.lane->network()] = member.lane;
}

Fabric LaneSet::fabric() const {
  std::vector<Station> stations;
  stations.reserve(members_.size());
  for (const auto& [node, lane] : members_) {
    stations.push_back({node, &lane->network(), of_cards_ ? name_of_card(lane->card()) : node->host(),
                        is_held_to_port(*lane)
                            ? expected_of_rail(card_of_lane(*node, *lane), standards_->limits(*node, test_),
                                               lane->path().data_direct())
                            : 0});
  }
  return {std::move(stations), test_, *run_, *standards_};
}

std::vector<LaneSet> lane_sets(const pb::Report& report, const std::string& test,
                               const Standards& standards) {
  Tally<std::string> sizes;
  for (const pb::Node& node : report.nodes()) {
    if (const pb::Result* result = find_result(node, test)) sizes.add(result->group());
  }
  constexpr unsigned all_cards = ~0U;
  std::map<std::pair<std::string, unsigned>, std::vector<LaneSet::Member>> sets;
  for (const pb::Node& node : report.nodes()) {
    const pb::Result* result = find_result(node, test);
    if (result == nullptr) continue;
    const bool alone = result->group().empty() || sizes.count(result->group()) == 1;
    for (const pb::Lane& lane : result->lanes()) {
      if (!lane.has_network()) continue;
      sets[alone && !lane.on_rail() ? std::pair(node.host(), all_cards)
                                    : std::pair(result->group(), lane.card())]
          .push_back({&node, &lane});
    }
  }
  std::vector<LaneSet> list;
  list.reserve(sets.size());
  for (auto& [key, members] : sets)
    list.emplace_back(report.run(), test, standards, std::move(members), key.second == all_cards);
  return list;
}

}  // namespace fleetpeak::coordinator
