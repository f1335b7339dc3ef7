#include "coordinator/job/pairing.h"

#include <algorithm>
#include <numeric>

namespace fleetpeak::coordinator {
namespace {

constexpr unsigned usual_survey_rounds = 3;
constexpr unsigned suspect_rounds = 5;
constexpr int tries_of_a_suspect = 2;
// So few that they cannot crowd one another, as all pairs do on an oversubscribed fabric.
constexpr std::size_t paths_in_a_round = 8;

unsigned survey_rounds(std::size_t nodes, bool all_pairs) {
  return all_pairs ? static_cast<unsigned>(nodes + nodes % 2 - 1) : usual_survey_rounds;
}

// With all pairs, a dead node would keep every round waiting. It gets a partner only now and then.
bool sits_out(const pb::Node& node, unsigned round) {
  const auto& exchanges = node.network().exchanges();
  const auto worked = std::find_if(exchanges.rbegin(), exchanges.rend(),
                                   [](const pb::Exchange& exchange) { return exchange.trouble().empty(); });
  return worked - exchanges.rbegin() >= usual_survey_rounds && round % 8 != 0;
}

/// One round for suspects, each with a node that is known to be good, and for doubtful paths.
class SuspectRound {
 public:
  SuspectRound(const Fabric& fabric, const Matchmaker::IsLive& is_live)
      : fabric_(fabric), stations_(fabric.stations()) {
    for (const Station& station : stations_) {
      free_.push_back(is_live(*station.node) && fabric.witnesses_of_outage(station).empty());
      open_breaks_.push_back(station.open_breaks().size());
    }
    for (const auto& [a, b] : fabric.damaged_pairs()) may_corrupt_.insert({a, b});
  }

  Pairing pair_up() {
    std::vector<std::size_t> order(stations_.size());
    std::iota(order.begin(), order.end(), 0);
    // Where good nodes are few, those that have waited longest and are likeliest to join them go first.
    std::ranges::stable_sort(order, {}, [&](std::size_t i) { return std::pair(open_breaks_[i], tries(i)); });
    for (const std::size_t suspect : order) {
      if (!free_[suspect] || !is_suspect(suspect)) continue;
      if (const std::optional<std::size_t> witness = find_witness(suspect)) add({suspect, *witness});
    }
    const std::size_t full = pairing_.pairs.size() + paths_in_a_round;
    for (const Path& path : fabric_.doubtful_paths()) {
      const bool undecided = path.broken ? times_broken(path.ends) < 2 : path.slow && !path.tried_again;
      if (undecided && pairing_.pairs.size() < full && free_[path.ends.first] && free_[path.ends.second])
        add(path.ends);
    }
    return pairing_;
  }

 private:
  void add(const Pair& pair) {
    free_[pair.first] = free_[pair.second] = false;
    pairing_.pairs.emplace_back(stations_[pair.first].node, stations_[pair.second].node);
  }

  long tries(std::size_t i) const {
    return std::ranges::count(stations_[i].encounters, false, &Encounter::survey);
  }

  long times_broken(const Pair& pair) const {
    return std::ranges::count_if(stations_[pair.first].encounters, [&](const Encounter& encounter) {
      return encounter.partner == pair.second && encounter.trouble != nullptr;
    });
  }

  bool is_suspect(std::size_t i) const {
    const Station& station = stations_[i];
    const bool doubtful = station.speed() == 0 || fabric_.is_slow(station) || fabric_.is_laggard(station) ||
                          may_corrupt_.contains(i);
    return open_breaks_[i] > 0 || (doubtful && tries(i) < tries_of_a_suspect);
  }

  // At best a like node in no doubt itself, which the suspect has not met.
  std::optional<std::size_t> find_witness(std::size_t suspect) {
    using Drawbacks = std::tuple<std::size_t, bool, bool, long>;
    const Station& station = stations_[suspect];
    std::optional<std::pair<Drawbacks, std::size_t>> best;
    for (std::size_t step = 0; step < stations_.size() && (!best || best->first != Drawbacks()); ++step) {
      // On from the last, so that many suspects do not each pass over all who are taken.
      const std::size_t i = cursor_ = (cursor_ + 1) % stations_.size();
      if (!free_[i] || i == suspect || !fabric_.vouches(stations_[i], station) ||
          fabric_.corrupters().contains(i) || times_broken({suspect, i}) >= 2) {
        continue;
      }
      const Drawbacks drawbacks(open_breaks_[i], may_corrupt_.contains(i),
                                stations_[i].group != station.group,
                                std::ranges::count(station.encounters, i, &Encounter::partner));
      if (!best || drawbacks < best->first) best = {drawbacks, i};
    }
    return best ? std::optional(best->second) : std::nullopt;
  }

  const Fabric& fabric_;
  const std::vector<Station>& stations_;
  std::vector<bool> free_;
  std::vector<std::size_t> open_breaks_;
  std::set<std::size_t> may_corrupt_;
  std::size_t cursor_ = 0;
  Pairing pairing_;
};

}  // namespace

unsigned most_rounds(std::size_t nodes, bool all_pairs) {
  return survey_rounds(nodes, all_pairs) + suspect_rounds;
}

std::vector<Pair> survey_pairs(std::size_t count, unsigned round, bool all_pairs) {
  std::vector<Pair> pairs;
  if (count < 2) return pairs;
  if (all_pairs) {
    // A round robin: all but one stand in a ring, and the one whom the ring leaves alone meets that one.
    const std::size_t ring = survey_rounds(count, true);
    for (std::size_t i = 0; i < ring; ++i) {
      const std::size_t opposite = (round + ring - i) % ring;
      const std::size_t partner = opposite == i ? ring : opposite;
      if (i < partner && partner < count) pairs.emplace_back(i, partner);
    }
  } else if (round < usual_survey_rounds) {
    // The neighbour on one side and then on the other, who most likely share the node's switch.
    for (std::size_t i = round - 1; i + 1 < count + (count % 2 == 0 ? round - 1 : 0); i += 2)
      pairs.push_back(pair_of(i, (i + 1) % count));
  } else {
    const std::size_t far = (count + 1) / 2;
    for (std::size_t i = 0; i + far < count; ++i) pairs.emplace_back(i, i + far);
  }
  return pairs;
}

Matchmaker::Matchmaker(const pb::Report& report, const Standards& standards)
    : report_(report), standards_(standards) {
  const Fabric fabric(report, standards);
  const bool all_pairs = report.run().all_pairs();
  if (fabric.stations().size() < 2) return;
  survey_rounds_ = survey_rounds(fabric.stations().size(), all_pairs);
  groups_.resize(fabric.groups().size());
  for (const Station& station : fabric.stations())
    groups_[all_pairs ? 0 : station.group].push_back(station.node);
}

std::optional<Pairing> Matchmaker::pair_up(unsigned round, const IsLive& is_live) const {
  if (round > survey_rounds_ + suspect_rounds) return std::nullopt;
  if (round > survey_rounds_) {
    const Pairing pairing = SuspectRound(Fabric(report_, standards_), is_live).pair_up();
    return pairing.pairs.empty() ? std::nullopt : std::optional(pairing);
  }
  Pairing pairing{.survey = true};
  const auto takes_part = [&](const pb::Node* node) { return is_live(*node) && !sits_out(*node, round); };
  for (const std::vector<const pb::Node*>& group : groups_) {
    for (const auto& [a, b] : survey_pairs(group.size(), round, report_.run().all_pairs())) {
      if (takes_part(group[a]) && takes_part(group[b])) pairing.pairs.emplace_back(group[a], group[b]);
    }
  }
  return pairing;
}

}  // namespace fleetpeak::coordinator
