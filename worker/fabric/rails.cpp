#include "worker/fabric/rails.h"

#include <algorithm>
#include <pugixml.hpp>

#include "catalog/port.h"
#include "worker/node/files.h"

namespace fleetpeak::worker {
namespace {

namespace fs = std::filesystem;

// As many as NCCL joins into one.
constexpr int most_ports_of_a_card = 4;

struct Position {
  /// From the processor down.
  std::vector<std::string> bridges;
  int numa_node = -1;
};

/// The bridges that two devices share, or -1 on different NUMA nodes.
long closeness(const Position& a, const Position& b) {
  if (a.numa_node >= 0 && b.numa_node >= 0 && a.numa_node != b.numa_node) return -1;
  return std::ranges::mismatch(a.bridges, b.bridges).in1 - a.bridges.begin();
}

/// A virtual machine's bus is flat, so clouds give NCCL the true one in a file.
class Bus {
 public:
  Bus(const Settings& settings, const fs::path& root) : root_(root) {
    const auto named = settings.find("NCCL_TOPO_FILE");
    const fs::path file = named != settings.end() ? fs::path(named->second)
                                                  : root / "var/run/nvidia-topologyd/virtualTopology.xml";
    described_.load_file(file.c_str());
  }

  Position position_of(const std::string& bus_id, const std::string& adapter = "") const {
    Position position;
    const pugi::xml_node found = described_.find_node([&](const pugi::xml_node& node) {
      return (!bus_id.empty() && lowercase(node.attribute("busid").value()) == bus_id) ||
             (!adapter.empty() && node.attribute("name").value() == adapter);
    });
    for (pugi::xml_node above = found.parent(); !above.empty(); above = above.parent()) {
      if (std::string_view(above.attribute("class").value()).starts_with("0x0604"))
        position.bridges.insert(position.bridges.begin(), above.attribute("busid").value());
      position.numa_node = above.attribute("numaid").as_int(position.numa_node);
    }
    if (!found.empty() || bus_id.empty()) return position;
    std::error_code hidden;
    const fs::path device = fs::canonical(root_ / pci_devices / bus_id, hidden);
    position.numa_node = first_value<int>(device / "numa_node").value_or(-1);
    for (fs::path above = device.parent_path(); first_line(above / "class").starts_with("0x0604");
         above = above.parent_path())
      position.bridges.insert(position.bridges.begin(), above.filename());
    return position;
  }

 private:
  fs::path root_;
  pugi::xml_document described_;
};

std::string chip_of(const pb::PortState& port) { return port.adapter().substr(0, port.adapter().find(' ')); }

struct Candidate {
  const pb::PortState* port;
  Position position;
  /// Adapters for storage usually have two ports, and rails one.
  bool shares_slot = false;
  bool taken = false;
};

/// Those of the network that has most bandwidth. A port that is down or has trained low stays among them.
std::vector<Candidate> candidates_among(const std::vector<const pb::PortState*>& ports, const Bus& bus) {
  std::map<std::pair<bool, std::string>, double> totals;
  for (const pb::PortState* port : ports) totals[{port->ethernet(), chip_of(*port)}] += port->gbit_per_s();
  const auto rank = [&](const pb::PortState* port) {
    return std::pair(totals[{port->ethernet(), chip_of(*port)}], port->gbit_per_s());
  };
  std::vector<Candidate> candidates;
  if (ports.empty()) return candidates;
  const pb::PortState& best = *std::ranges::max(ports, {}, rank);
  for (const pb::PortState* port : ports) {
    if (!best.up() || port->ethernet() != best.ethernet() ||
        (chip_of(*port) != chip_of(best) && port->gbit_per_s() < best.gbit_per_s()))
      continue;
    Candidate candidate{port, bus.position_of(port->pci_bus_id(), adapter_of(*port))};
    bool is_spare = false;
    for (const pb::PortState* other : ports) {
      if (other == port || slot_of_port(*other) != slot_of_port(*port)) continue;
      candidate.shares_slot = true;
      is_spare |= other->up() && !port->up();
    }
    if (!is_spare) candidates.push_back(candidate);
  }
  return candidates;
}

/// One further port for each card, the best matches first. Null for a card that gets none.
std::vector<Candidate*> deal_ports(const std::vector<Position>& cards, std::vector<Candidate>& candidates) {
  std::vector<std::pair<std::size_t, Candidate*>> matches;
  for (std::size_t card = 0; card < cards.size(); ++card) {
    for (Candidate& candidate : candidates) matches.emplace_back(card, &candidate);
  }
  std::ranges::stable_sort(matches, {}, [&](const auto& match) {
    const Candidate& candidate = *match.second;
    return std::tuple(-closeness(cards[match.first], candidate.position), candidate.shares_slot,
                      -candidate.port->gbit_per_s());
  });
  std::vector<Candidate*> dealt(cards.size());
  for (const auto& [card, candidate] : matches) {
    if (dealt[card] != nullptr || candidate->taken) continue;
    (dealt[card] = candidate)->taken = true;
  }
  // Among equals they go in the order of the bus, so that a port that has slowed down keeps its rail.
  for (std::size_t a = 0; a < cards.size(); ++a) {
    for (std::size_t b = a + 1; b < cards.size() && dealt[a] != nullptr; ++b) {
      const auto suits = [&](std::size_t card, std::size_t other) {
        return closeness(cards[card], dealt[other]->position) ==
               closeness(cards[card], dealt[card]->position);
      };
      if (dealt[b] != nullptr && dealt[b] < dealt[a] && suits(a, b) && suits(b, a))
        std::swap(dealt[a], dealt[b]);
    }
  }
  return dealt;
}

/// Each card's ports, where most cards have several alike. One that is down or slow stays among them.
std::vector<std::vector<const pb::PortState*>> with_twins(const std::vector<Position>& cards,
                                                          const std::vector<Candidate*>& own,
                                                          std::vector<Candidate>& candidates) {
  std::vector<std::vector<const pb::PortState*>> owned(cards.size());
  std::vector<Candidate*> dealt = own;
  for (int turn = 0; turn < most_ports_of_a_card; ++turn) {
    std::size_t at_one_rate = 0;
    for (std::size_t i = 0; i < cards.size(); ++i) {
      if (dealt[i] == nullptr) continue;
      if (dealt[i]->shares_slot != own[i]->shares_slot ||
          dealt[i]->port->adapter() != own[i]->port->adapter() ||
          closeness(cards[i], dealt[i]->position) != closeness(cards[i], own[i]->position)) {
        dealt[i] = nullptr;
      } else if (dealt[i]->port->gbit_per_s() == own[i]->port->gbit_per_s()) {
        ++at_one_rate;
      }
    }
    if (turn > 0 && 2 * at_one_rate <= cards.size()) break;
    for (std::size_t i = 0; i < cards.size(); ++i) {
      if (dealt[i] != nullptr) owned[i].push_back(dealt[i]->port);
    }
    dealt = deal_ports(cards, candidates);
  }
  return owned;
}

void describe_ports(std::vector<const pb::PortState*> ports, pb::NcclCard& card) {
  card.set_port_down(!std::ranges::all_of(ports, &pb::PortState::up));
  // So that a finding names only those.
  if (card.port_down()) std::erase_if(ports, [](const pb::PortState* port) { return port->up(); });
  std::vector<std::string> names;
  // The ports of one adapter share its PCIe link.
  std::map<std::string, double> by_slot;
  for (const pb::PortState* port : ports) {
    names.push_back(port->name());
    by_slot[slot_of_port(*port)] = std::max(by_slot[slot_of_port(*port)], port->gbit_per_s());
  }
  card.set_port(joined(names, ","));
  for (const auto& [slot, gbit_per_s] : by_slot) {
    if (gbit_per_s > 0) card.set_line_gb_per_s(card.line_gb_per_s() + gbit_per_s / 8);
  }
}

}  // namespace

void match_rails(const pb::Inspection& inspection, const Settings& settings, const fs::path& root,
                 pb::NcclSetup& setup) {
  std::vector<const pb::PortState*> ports;
  for (const pb::PortState& port : inspection.ports()) {
    if (may_use_port(settings, port.name())) ports.push_back(&port);
  }
  std::ranges::sort(ports, {}, [](const pb::PortState* port) {
    return std::tuple(port->pci_bus_id(), port->name().size(), port->name());
  });
  const Bus bus(settings, root);
  std::vector<Candidate> candidates = candidates_among(ports, bus);
  std::vector<Position> cards;
  for (const pb::NcclCard& card : setup.cards()) cards.push_back(bus.position_of(card.pci_bus_id()));

  const std::vector<Candidate*> own = deal_ports(cards, candidates);
  std::size_t at_a_switch = 0;
  for (std::size_t i = 0; i < cards.size(); ++i)
    at_a_switch += own[i] != nullptr && closeness(cards[i], own[i]->position) > 0 ? 1 : 0;
  std::vector<std::vector<const pb::PortState*>> owned = with_twins(cards, own, candidates);
  for (std::size_t i = 0; i < cards.size(); ++i) {
    if (own[i] == nullptr) continue;
    for (const pb::PortState* port : owned[i]) std::erase(ports, port);
    pb::NcclCard& card = *setup.mutable_cards(static_cast<int>(i));
    describe_ports(owned[i], card);
    card.set_far(closeness(cards[i], own[i]->position) < (2 * at_a_switch > cards.size() ? 1 : 0));
  }
  for (const pb::PortState* port : ports) {
    if (port->up()) setup.add_other_ports(port->name());
  }
}

}  // namespace fleetpeak::worker
