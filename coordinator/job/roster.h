#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "coordinator/judge/places.h"
#include "coordinator/judge/standards.h"
#include "proto/coordinator.pb.h"
#include "proto/messages.h"

namespace fleetpeak::coordinator {

/// A run's nodes and cards, which rank measures which, and who has met whom. It holds no results.
/// It neither waits nor locks.
class Roster {
 public:
  struct Entry {
    pb::CardAddress address;
    /// Null for a card that cannot be used.
    const CardStandard* standard = nullptr;
    std::vector<unsigned> seen_by;
    std::optional<unsigned> owner;
  };

  /// Each host that has a rank or is expected is a node from the start, so that one that never reports shows.
  Roster(const pb::Run& run, const std::vector<std::vector<std::string>>& hosts_by_rank,
         const std::vector<std::string>& expected_hosts, const Standards& standards,
         const Topology& topology = {});

  /// Each node has only its first card.
  const pb::Report& inventory() const { return report_; }
  const std::vector<unsigned>& ranks_on(const std::string& host) const { return hosts_.at(host).ranks; }
  const Entry& card(const std::string& uuid) const { return cards_.at(uuid); }

  /// Notes what the update tells of those, and completes its nodes for storing. Throws InputError, having
  /// changed nothing, if it speaks of what is not the rank's.
  void merge(pb::Update& update);

  /// The cards of this host that the rank measures. Each card goes, on first asking, to the rank with the
  /// fewest among those that see it; or, where a test copies among one rank's cards, with most.
  std::vector<const Entry*> share_of(unsigned rank, const std::string& host);

 private:
  struct Host {
    pb::Node* node = nullptr;
    std::vector<unsigned> ranks;
    std::vector<unsigned> reported;
    std::vector<Entry*> cards;
  };

  Host& add_host(const std::string& name);
  void check(const pb::Update& update) const;
  void merge_inventory(unsigned rank, pb::Node& inventory);

  const Standards& standards_;
  pb::Report report_;
  std::unordered_map<std::string, Host> hosts_;
  std::unordered_map<std::string, Entry> cards_;
};

}  // namespace fleetpeak::coordinator
