#include "coordinator/job/roster.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "catalog/device.h"
#include "catalog/planned.h"
#include "common/input.h"

namespace fleetpeak::coordinator {
namespace {

/// The nodes of a run, each under the longest name that it has answered to. Schedulers list gpu001 where the
/// node calls itself gpu001.example.org, and the other way round.
class KnownHosts {
 public:
  void add(const std::string& name) { names_.insert(key_of(name)); }

  /// Whether a node answers to this name. One that takes gpu1.a.org for its own is then no longer gpu1.b.org.
  bool claim(const std::string& name) {
    const std::string key = key_of(name);
    if (names_.contains(key)) return true;
    const auto longer = names_.lower_bound(key + ".");
    if (longer != names_.end() && longer->starts_with(key + ".") && !is_address(*longer)) return true;
    if (is_address(key)) return false;
    for (std::string shorter = key; shorter.find('.') != std::string::npos;) {
      shorter.resize(shorter.rfind('.'));
      if (names_.erase(shorter) == 0) continue;
      names_.insert(key);
      return true;
    }
    return false;
  }

 private:
  static std::string key_of(const std::string& name) {
    return lowercase(name.ends_with('.') ? name.substr(0, name.size() - 1) : name);
  }
  static bool is_address(const std::string& name) {
    return name.find_first_not_of("0123456789.") == std::string::npos;
  }

  std::set<std::string> names_;
};

}  // namespace

Roster::Roster(const pb::Run& run, const std::vector<std::vector<std::string>>& hosts_by_rank,
               const std::vector<std::string>& expected_hosts, const Standards& standards,
               const Topology& topology)
    : standards_(standards) {
  *report_.mutable_run() = run;
  KnownHosts known;
  for (unsigned rank = 0; rank < hosts_by_rank.size(); ++rank) {
    for (const std::string& name : hosts_by_rank[rank]) {
      Host& host = add_host(name);
      host.ranks.push_back(rank);
      host.node->set_ranks_expected(static_cast<unsigned>(host.ranks.size()));
      known.add(name);
    }
  }
  for (const std::string& name : expected_hosts) {
    if (known.claim(name)) continue;
    add_host(name);
    known.add(name);
  }
  topology.place(report_);
}

Roster::Host& Roster::add_host(const std::string& name) {
  Host& host = hosts_[name];
  if (host.node == nullptr) (host.node = report_.add_nodes())->set_host(name);
  return host;
}

void Roster::check(const pb::Update& update) const {
  const auto check_host = [&](const std::string& host) {
    if (!hosts_.contains(host) || std::ranges::count(ranks_on(host), update.rank()) == 0)
      throw InputError(fmt::format("rank {} is not on host '{}'", update.rank(), host));
  };
  for (const pb::Node& node : update.inventory()) check_host(node.host());
  for (const pb::InspectionPart& part : update.inspections()) check_host(part.host());
  for (const pb::TrialPart& part : update.trials()) check_host(part.host());
  for (const pb::NetworkPart& part : update.networks()) {
    check_host(part.host());
    if (part.network().exchanges_size() != 1)
      throw InputError("a part of the network test must have one exchange");
  }
  for (const pb::Outcomes& outcomes : update.outcomes()) {
    if (!outcomes.host().empty()) {
      check_host(outcomes.host());
    } else if (!cards_.contains(outcomes.uuid()) || card(outcomes.uuid()).owner != update.rank()) {
      throw InputError(fmt::format("rank {} was not given card '{}'", update.rank(), outcomes.uuid()));
    }
  }
}

void Roster::merge(pb::Update& update) {
  check(update);
  for (pb::Node& node : *update.mutable_inventory()) merge_inventory(update.rank(), node);
  for (const pb::NetworkPart& part : update.networks())
    merge_network(part.network(), *hosts_.at(part.host()).node->mutable_network());
}

void Roster::merge_inventory(unsigned rank, pb::Node& inventory) {
  Host& host = hosts_.at(inventory.host());
  pb::Node& node = *host.node;
  if (std::ranges::count(host.reported, rank) == 0) host.reported.push_back(rank);
  node.set_ranks_reported(static_cast<unsigned>(host.reported.size()));
  if (node.product().empty()) node.set_product(inventory.product());
  if (node.gpu_model().empty()) node.set_gpu_model(inventory.gpu_model());
  if (node.driver().empty()) node.set_driver(inventory.driver());
  if (node.driver_error().empty()) node.set_driver_error(inventory.driver_error());
  if (node.own_failure().empty()) node.set_own_failure(inventory.own_failure());
  if (node.gpu_uuids().empty()) *node.mutable_gpu_uuids() = inventory.gpu_uuids();
  if (node.pci_bus_ids().empty()) *node.mutable_pci_bus_ids() = inventory.pci_bus_ids();
  // The matchmaker keeps its address.
  node.mutable_network();
  if (inventory.has_nccl()) *node.mutable_nccl() = inventory.nccl();
  for (const pb::Gpu& gpu : inventory.gpus()) {
    const auto [place, is_new] = cards_.try_emplace(gpu.uuid());
    Entry& entry = place->second;
    if (is_new) {
      entry = {address_of(node, gpu), is_usable(gpu) ? &standards_.of(gpu) : nullptr};
      if (host.cards.empty()) *node.add_gpus() = gpu;
      host.cards.push_back(&entry);
    }
    // Two containers on one machine can see one card under two host names. It stays with the first.
    if (entry.address.host() == node.host()) entry.seen_by.push_back(rank);
  }
  // The record to store is the node as all of its ranks have told it.
  inventory.set_ranks_expected(node.ranks_expected());
  inventory.set_ranks_reported(node.ranks_reported());
  inventory.set_product(node.product());
  inventory.set_gpu_model(node.gpu_model());
  inventory.set_driver(node.driver());
  inventory.set_driver_error(node.driver_error());
  inventory.set_own_failure(node.own_failure());
  *inventory.mutable_gpu_uuids() = node.gpu_uuids();
  *inventory.mutable_pci_bus_ids() = node.pci_bus_ids();
  *inventory.mutable_places() = node.places();
  if (node.has_nccl()) *inventory.mutable_nccl() = node.nccl();
}

std::vector<const Roster::Entry*> Roster::share_of(unsigned rank, const std::string& host) {
  std::vector<Entry*> entries = hosts_.at(host).cards;
  // Cards that few ranks see go first, so that the others can even out the shares.
  std::ranges::stable_sort(entries, {}, [](const Entry* entry) { return entry->seen_by.size(); });
  const bool together = has_kind(report_.run().tests(), TestKind::gpu_link);
  std::map<unsigned, int> load;
  std::vector<const Entry*> share;
  for (Entry* entry : entries) {
    if (!entry->owner)
      entry->owner = std::ranges::min(entry->seen_by, {},
                                      [&](unsigned seer) { return together ? -load[seer] : load[seer]; });
    ++load[*entry->owner];
    if (entry->owner == rank) share.push_back(entry);
  }
  return share;
}

}  // namespace fleetpeak::coordinator
