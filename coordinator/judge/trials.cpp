#include "coordinator/judge/trials.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "catalog/collectives.h"
#include "catalog/nccl_path.h"

namespace fleetpeak::coordinator {
namespace {

const pb::Trial* first_record(const GroupTrial& trial, auto has_it) {
  const auto found = std::ranges::find_if(trial.records, has_it);
  return found == trial.records.end() ? nullptr : *found;
}

pb::Result summed_up(const GroupTrial& trial) {
  pb::Result result;
  result.set_group(trial.any().group());
  result.set_ranks(trial.any().ranks());
  *result.mutable_path() = trial.path();
  if (const pb::Trial* record = trial.wrong()) {
    result.set_verified(false);
    result.set_mismatch(record->mismatch());
  } else if (std::ranges::all_of(trial.records, &pb::Trial::verified)) {
    result.set_verified(true);
  }
  if (trial.figure() == 0) return result;
  result.set_value(trial.figure());
  if (trial.any().collectives(0).has_latency_us())
    result.set_latency_us(trial.any().collectives(0).latency_us());
  return result;
}

}  // namespace

const pb::Trial* GroupTrial::wrong() const {
  return first_record(*this,
                      [](const pb::Trial* record) { return record->has_verified() && !record->verified(); });
}

const pb::Trial* GroupTrial::broken() const {
  return first_record(*this, [](const pb::Trial* record) { return !record->trouble().empty(); });
}

bool GroupTrial::is_excused() const {
  return std::ranges::any_of(
      records, [](const pb::Trial* record) { return record->blame() != pb::Trial::BLAME_UNSPECIFIED; });
}

const pb::Collective* GroupTrial::collective(const std::string& name) const {
  const auto found = std::ranges::find(any().collectives(), name, &pb::Collective::name);
  return found == any().collectives().end() || broken() != nullptr ? nullptr : &*found;
}

double GroupTrial::figure() const {
  const double speed =
      any().collectives().empty() || broken() != nullptr ? 0 : any().collectives(0).bus_gb_per_s();
  return std::isfinite(speed) ? std::max(0.0, speed) : 0;
}

pb::NcclPath GroupTrial::path() const {
  pb::NcclPath path;
  for (const pb::Trial* record : records) merge_path(record->path(), path);
  return path;
}

bool pairs_have_worked(const GroupTrial& trial, const std::string& test) {
  return std::ranges::any_of(trial.nodes, [&](const pb::Node* node) {
    return std::ranges::any_of(find_result(*node, test)->lanes(), [](const pb::Lane& lane) {
      return std::ranges::any_of(lane.network().exchanges(), &pb::Exchange::verified);
    });
  });
}

const GroupTrial& TrialFamily::deciding() const {
  // Noise only ever slows a group down. But a short trial says nothing of what showed when it was warm.
  const auto rank = [&](const GroupTrial& trial) {
    const bool has_figure = trial.figure() > 0;
    return std::tuple(trial.nodes.size() == wholes.back().nodes.size(), has_figure,
                      trial.any().seconds() > longest_short_trial_seconds, trial.figure(),
                      trial.any().round());
  };
  return *std::ranges::max_element(wholes, {}, rank);
}

std::map<const pb::Node*, const GroupTrial*> trials_of_nodes(
    const std::map<std::string, TrialFamily>& families) {
  std::map<const pb::Node*, const GroupTrial*> trials;
  const auto take = [&](const GroupTrial& trial) {
    for (const pb::Node* node : trial.nodes) trials[node] = &trial;
  };
  // Of the logs of one node, the first gives its figure.
  for (auto family = families.rbegin(); family != families.rend(); ++family) {
    std::ranges::for_each(family->second.wholes, take);
    take(family->second.deciding());
  }
  return trials;
}

std::map<std::string, TrialFamily> trial_families(const pb::Report& report, const std::string& test) {
  using Member = std::pair<const pb::Node*, const pb::Trial*>;
  std::map<std::tuple<std::string, unsigned, unsigned>, std::vector<Member>> members;
  for (const pb::Node& node : report.nodes()) {
    const pb::Result* result = find_result(node, test);
    if (result == nullptr) continue;
    for (const pb::Trial& record : result->trials()) {
      if (record.pair()) continue;
      std::string name = record.group().empty() ? node.host() : record.group();
      // Each log is a test of its own, and is not another try at the one before.
      if (!report.run().imported_from().empty()) name += fmt::format(" {:06}", record.number());
      members[{name, record.round(), record.number()}].emplace_back(&node, &record);
    }
  }
  std::map<std::string, TrialFamily> families;
  for (const auto& [key, list] : members) {
    TrialFamily& family = families[std::get<0>(key)];
    family.name = list.front().second->group();
    GroupTrial& trial = (list.front().second->part() ? family.parts : family.wholes).emplace_back();
    for (const auto& [node, record] : list) {
      trial.nodes.push_back(node);
      trial.records.push_back(record);
    }
  }
  std::erase_if(families, [](const auto& family) { return family.second.wholes.empty(); });
  return families;
}

void sum_up_trials(pb::Report& report, const std::string& test) {
  std::map<const pb::Node*, const pb::Result*> of_nodes;
  std::map<const GroupTrial*, pb::Result> sums;
  const std::map<std::string, TrialFamily> families = trial_families(report, test);
  for (const auto& [node, trial] : trials_of_nodes(families)) {
    if (!sums.contains(trial)) sums[trial] = summed_up(*trial);
    of_nodes[node] = &sums[trial];
  }
  for (pb::Node& node : *report.mutable_nodes()) {
    if (of_nodes.contains(&node))
      std::ranges::find(*node.mutable_results(), test, &pb::Result::test)->MergeFrom(*of_nodes.at(&node));
  }
}

}  // namespace fleetpeak::coordinator
