#include "coordinator/record/selection.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "common/hostlist.h"
#include "common/input.h"
#include "coordinator/record/identity.h"
#include "coordinator/words.h"

namespace fleetpeak::coordinator {
namespace {

std::string shortened(const std::string& typed) { return printable(typed.substr(0, 200)); }

/// As the driver spells it.
std::string as_uuid(const std::string& typed) {
  const std::string lower = lowercase(typed);
  return lower.starts_with("gpu-")   ? "GPU" + lower.substr(3)
         : lower.starts_with("mig-") ? "MIG" + lower.substr(3)
                                     : typed;
}

std::optional<Selection> select_card(FleetStore& fleet, bool simulated, std::string typed) {
  if (fleet.place(simulated, as_uuid(typed))) typed = as_uuid(typed);
  Selection selection{simulated};
  if (fleet.place(simulated, typed)) selection.uuids.push_back(typed);
  for (const pb::Defect& defect : fleet.defects_of_card(simulated, typed, typed)) {
    if (std::ranges::count(selection.uuids, defect.uuid()) == 0) selection.uuids.push_back(defect.uuid());
  }
  for (const std::string& uuid : fleet.cards_of_serial(simulated, typed)) {
    if (std::ranges::count(selection.uuids, uuid) == 0) selection.uuids.push_back(uuid);
  }
  return selection.uuids.empty() ? std::nullopt : std::optional(selection);
}

std::vector<std::string> expanded(const std::string& typed) {
  try {
    return expand_hostlist(typed);
  } catch (const InputError& error) {
    throw InputError(fmt::format("'{}': {}", shortened(typed), error.what()));
  }
}

}  // namespace

bool Selection::covers(const pb::Defect& defect) const {
  const auto is_named = [&](const std::string& host) { return std::ranges::binary_search(hosts, host); };
  if (defect.subject() == pb::Defect::GROUP && std::ranges::any_of(defect.hosts(), is_named)) return true;
  return is_named(defect.host()) || std::ranges::count(uuids, defect.uuid()) > 0 ||
         std::ranges::count(ids, defect.id()) > 0;
}

Selection select_subject(FleetStore& fleet, const std::string& typed, bool simulated) {
  const std::string name(trimmed(typed));
  const std::vector<bool> fleets = simulated ? std::vector{true} : std::vector{false, true};
  // A worker may call itself anything, so a whole name comes before any other reading.
  for (const bool among : fleets) {
    if (fleet.node(among, name, false)) return {among, {name}};
  }
  if (lowercase(name).starts_with("d-") && fleet.defect(split(name, ',').front())) {
    Selection selection;
    for (const pb::Defect& defect : select_defects(fleet, name)) {
      selection.simulated = defect.simulated();
      selection.ids.push_back(defect.id());
    }
    return selection;
  }
  std::vector<std::string> unknown;
  for (const bool among : fleets) {
    if (std::optional<Selection> card = select_card(fleet, among, name)) return *card;
    Selection selection{among};
    std::vector<std::string> missing;
    for (const std::string& host : expanded(name)) {
      std::string found = find_host(fleet, among, host);
      // A node that has been forgotten still has its closed defects.
      if (found.empty() && !fleet.defects_of_host(among, host, true).empty()) found = host;
      found.empty() ? missing.push_back(host) : selection.hosts.push_back(found);
    }
    std::ranges::sort(selection.hosts);
    selection.hosts.erase(std::unique(selection.hosts.begin(), selection.hosts.end()), selection.hosts.end());
    if (missing.empty()) return selection;
    if (unknown.empty() || missing.size() < unknown.size()) unknown = std::move(missing);
  }
  throw InputError(fmt::format(
      "the fleet view has no host, card or defect '{}'; give a host list, a card's whole UUID or serial, "
      "or a defect's id",
      shortened(compress_hostlist(std::move(unknown)))));
}

std::vector<pb::Defect> select_defects(FleetStore& fleet, const std::string& typed) {
  std::vector<pb::Defect> defects;
  for (const std::string& id : split(typed, ',')) {
    std::optional<pb::Defect> defect = fleet.defect(id);
    if (!defect)
      throw InputError(
          fmt::format("there is no defect '{}'; 'fleetpeak defects' lists their ids", shortened(id)));
    if (!defects.empty() && defect->simulated() != defects.front().simulated())
      throw InputError("some of those defects are of real nodes, and some of simulated ones");
    if (std::ranges::count(defects, defect->id(), &pb::Defect::id) == 0)
      defects.push_back(*std::move(defect));
  }
  if (defects.empty()) throw InputError("give a defect's id; 'fleetpeak defects' lists them");
  return defects;
}

std::vector<pb::Defect> defects_of(FleetStore& fleet, const Selection& selection) {
  std::map<std::string, pb::Defect, decltype(&natural_less)> by_id(natural_less);
  const auto take = [&](std::vector<pb::Defect> defects) {
    for (pb::Defect& defect : defects) {
      if (selection.covers(defect)) by_id[defect.id()] = std::move(defect);
    }
  };
  for (const std::string& host : selection.hosts)
    take(fleet.defects_of_host(selection.simulated, host, true));
  if (!selection.hosts.empty()) take(fleet.defects_of_host(selection.simulated, "", true));
  for (const std::string& uuid : selection.uuids) take(fleet.defects_of_card(selection.simulated, uuid, ""));
  if (!selection.ids.empty()) take(select_defects(fleet, joined(selection.ids, ",")));
  std::vector<pb::Defect> defects;
  defects.reserve(by_id.size());
  for (auto& [id, defect] : by_id) defects.push_back(std::move(defect));
  return defects;
}

}  // namespace fleetpeak::coordinator
