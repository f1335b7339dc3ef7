#include "coordinator/record/identity.h"

#include <algorithm>

#include "common/input.h"
#include "common/statistics.h"
#include "coordinator/defects/carriers.h"
#include "coordinator/view/entries.h"

namespace fleetpeak::coordinator {
namespace {

// gpu3, GPU3 and gpu3.example.org are one name, and gpu3.a.org and gpu3.b.org are two.
bool is_spelling_of(const std::string& one, const std::string& other) {
  const auto with_dot = [](const std::string& name) {
    return lowercase(name) + (name.ends_with('.') ? "" : ".");
  };
  return with_dot(one).starts_with(with_dot(other)) || with_dot(other).starts_with(with_dot(one));
}

std::vector<std::string> spellings_of(FleetStore& fleet, bool simulated, const std::string& name) {
  std::vector<std::string> hosts = fleet.namesakes(simulated, name);
  if (std::ranges::count(hosts, name) > 0) return {name};
  std::erase_if(hosts, [&](const std::string& host) { return !is_spelling_of(host, name); });
  return hosts;
}

/// Where at least half of its cards were last seen, and more than anywhere else.
std::string home_of_cards(FleetStore& fleet, bool simulated, const pb::Node& reported) {
  const std::vector<std::string> uuids = uuids_of(reported);
  Tally<std::string> homes;
  for (const std::string& uuid : uuids) {
    if (const std::optional<CardPlace> place = fleet.place(simulated, uuid)) homes.add(place->last_host);
  }
  const std::string home = homes.majority().value_or("");
  return 2 * homes.count(home) >= uuids.size() ? home : "";
}

/// Not just a card or two that were put into another kind of machine, or another slot.
bool could_be(const pb::Node& entry, const pb::Node& reported) {
  return entry.product() == reported.product() &&
         std::ranges::any_of(uuids_of(reported), [&](const std::string& uuid) {
           const auto then = std::ranges::find(entry.gpus(), uuid, &pb::Gpu::uuid);
           const auto now = std::ranges::find(reported.gpus(), uuid, &pb::Gpu::uuid);
           return then == entry.gpus().end() || now == reported.gpus().end() ||
                  then->pci_bus_id() == now->pci_bus_id();
         });
}

}  // namespace

Identity identify(FleetStore& fleet, bool simulated, const pb::Node& reported) {
  const std::vector<std::string> spellings = spellings_of(fleet, simulated, reported.host());
  const std::string home = home_of_cards(fleet, simulated, reported);
  Identity identity{reported.host()};
  if (std::ranges::count(spellings, home) > 0) return {home};
  const auto same_but_for_case = std::ranges::find(spellings, lowercase(reported.host()),
                                                   [](const std::string& host) { return lowercase(host); });
  if (same_but_for_case != spellings.end()) {
    identity.host = *same_but_for_case;
  } else if (spellings.size() == 1 && home.empty() &&
             !has_other_cards(fleet.node(simulated, spellings[0]).value_or(FleetNode()).node, reported)) {
    identity.host = spellings[0];
  } else {
    // With other cards it may be a namesake in another domain, or the same machine with a new board. One
    // that has been forgotten counts too.
    identity.namesakes.insert(spellings.begin(), spellings.end());
    for (const std::string& host : fleet.namesakes_with_defects(simulated, reported.host())) {
      if (host != reported.host() && is_spelling_of(host, reported.host())) identity.namesakes.insert(host);
    }
  }
  if (!home.empty()) {
    const std::optional<FleetNode> former = fleet.node(simulated, home);
    if (!former || could_be(former->node, reported)) identity.former = home;
    identity.namesakes.erase(identity.former);
  }
  return identity;
}

std::string find_host(FleetStore& fleet, bool simulated, const std::string& typed) {
  const std::vector<std::string> spellings = spellings_of(fleet, simulated, typed);
  return spellings.size() == 1 ? spellings[0] : "";
}

bool has_other_cards(const pb::Node& entry, const pb::Node& reported) {
  const std::vector<std::string> uuids = uuids_of(reported);
  bool displaced = false;
  std::size_t whole_cards = uuids.size() - std::ranges::count_if(uuids, is_slice);
  for (const pb::Gpu& card : entry.gpus()) {
    if (is_stand_in(card.uuid())) continue;
    const bool board_is_there =
        !card.serial().empty() && std::ranges::count(reported.gpus(), card.serial(), &pb::Gpu::serial) > 0;
    if (board_is_there || std::ranges::count(uuids, card.uuid()) > 0) return false;
    displaced |= has_left(card, reported);
    whole_cards += is_slice(card.uuid()) ? 0 : 1;
  }
  // A run that tests no card does not say which slots they are in.
  const bool too_many =
      !reported.pci_bus_ids().empty() && std::cmp_greater(whole_cards, reported.pci_bus_ids_size());
  return !uuids.empty() && (displaced || (too_many && reported.gpus().empty()));
}

std::vector<std::string> uuids_of(const pb::Node& reported) {
  std::vector<std::string> uuids(reported.gpu_uuids().begin(), reported.gpu_uuids().end());
  for (const pb::Gpu& gpu : reported.gpus()) uuids.push_back(gpu.uuid());
  std::erase_if(uuids, is_stand_in);
  return uuids;
}

}  // namespace fleetpeak::coordinator
