// The exchanges in pairs of a test on NCCL: how they fall into fabrics, and what those show of each node.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "coordinator/judge/fabric.h"

namespace fleetpeak::coordinator {

/// What a card is called by its partners on the same node.
std::string name_of_card(unsigned card);

/// What a sound rail of this card carries. 0: not known.
double expected_of_rail(const pb::NcclCard& card, const Limits& limits, bool data_direct = false);
/// Its port is faster than the way through Grace.
bool needs_data_direct(const pb::Node& node, const pb::NcclCard& card);

/// The lanes that meet each other: one card's on all nodes of a group, or all of one lone node.
class LaneSet {
 public:
  struct Member {
    const pb::Node* node;
    const pb::Lane* lane;
  };

  LaneSet(const pb::Run& run, const std::string& test, const Standards& standards,
          std::vector<Member> members, bool of_cards);

  Fabric fabric() const;
  bool is_of_cards() const { return of_cards_; }
  const pb::Lane& lane_of(const Station& station) const { return *lanes_.at(station.network); }

 private:
  const pb::Run* run_;
  std::string test_;
  const Standards* standards_;
  std::vector<Member> members_;
  bool of_cards_;
  std::map<const pb::Network*, const pb::Lane*> lanes_;
};

std::vector<LaneSet> lane_sets(const pb::Report& report, const std::string& test, const Standards& standards);

/// NCCL took the port that it was given, or sockets in its place. A plugin may choose for itself.
bool is_held_to_port(const pb::Lane& lane);

const pb::NcclCard& card_of_lane(const pb::Node& node, const pb::Lane& lane);

}  // namespace fleetpeak::coordinator
