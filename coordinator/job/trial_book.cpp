#include "coordinator/job/trial_book.h"

#include <algorithm>
#include <cmath>

#include "catalog/nccl_path.h"
#include "coordinator/judge/lanes.h"
#include "coordinator/judge/trials.h"

namespace fleetpeak::coordinator {
namespace {

// Two containers on one machine would be fast whatever its rails are like.
bool stayed_on_machine(const pb::Trial& record) {
  return !record.path().transports().empty() && std::ranges::count(record.path().transports(), "NET") == 0;
}

void sum_up_rails(pb::Result& result) {
  for (const pb::Lane& lane : result.lanes()) {
    double send = 0;
    double receive = 0;
    double latency_us = INFINITY;
    bool was_right = false;
    for (const pb::Exchange& exchange : lane.network().exchanges()) {
      if (!exchange.has_latency_us()) continue;
      send = std::max(send, exchange.send_gb_per_s());
      receive = std::max(receive, exchange.receive_gb_per_s());
      latency_us = std::min(latency_us, exchange.latency_us());
      was_right |= exchange.verified();
    }
    if (send == 0) continue;
    result.set_value(std::min({send, receive, result.has_value() ? result.value() : send}));
    result.set_latency_us(std::max(result.latency_us(), latency_us));
    // One wrong exchange may be its partner's doing.
    result.set_verified(was_right && (!result.has_verified() || result.verified()));
    merge_path(lane.path(), *result.mutable_path());
  }
}

}  // namespace

unsigned PlannedTrial::ranks() const {
  std::size_t count = 0;
  for (const Member& member : members) count += member.cards.size();
  return static_cast<unsigned>(count);
}

TrialBook::TrialBook(pb::Report report, std::string test)
    : report_(std::move(report)), test_(std::move(test)) {
  for (pb::Node& node : *report_.mutable_nodes()) results_[&node] = node.mutable_results(0);
}

bool TrialBook::has_dropped_out(const pb::Node& node) const {
  return std::ranges::any_of(results_.at(&node)->trials(),
                             [](const pb::Trial& record) { return record.blame() > pb::Trial::RUN; });
}

void TrialBook::add_lane(const pb::Node& node, const pb::NcclCard& card, bool on_rail) {
  pb::Lane& lane = *result_of(node).add_lanes();
  lane.set_card(card.card());
  lane.set_on_rail(on_rail);
  if (on_rail) lane.set_port(card.port());
  if (!on_rail || !card.port_down()) lane.mutable_network();
}

void TrialBook::open_round(std::vector<PlannedTrial> trials) {
  ++round_;
  for (PlannedTrial& trial : trials) {
    const std::size_t members = trial.members.size();
    for (std::size_t place = 0; place < members; ++place)
      awaited_[{static_cast<unsigned>(open_.size()), trial.members[place].node->host()}] = place;
    open_.push_back({std::move(trial), std::vector<std::optional<pb::Trial>>(members)});
  }
}

void TrialBook::take(pb::TrialPart part) {
  const auto awaited = awaited_.find({part.trial().number(), part.host()});
  if (part.test() != test_ || part.trial().round() != round_ || awaited == awaited_.end()) return;
  OpenTrial& trial = open_[part.trial().number()];
  trial.called_off |= !part.trial().trouble().empty();
  trial.records[awaited->second] = std::move(*part.mutable_trial());
  awaited_.erase(awaited);
}

pb::Introductions TrialBook::introduce(const pb::Introductions& told) {
  pb::Introductions known;
  const bool is_over = told.test() != test_ || told.round() != round_;
  for (const pb::Introductions::Entry& entry : told.trials()) {
    pb::Introductions::Entry& answer = *known.add_trials();
    answer.set_number(entry.number());
    answer.set_called_off(true);
    if (is_over || entry.number() >= open_.size()) continue;
    OpenTrial& trial = open_[entry.number()];
    if (trial.address.empty()) trial.address = entry.address();
    trial.called_off |= entry.called_off();
    answer.set_address(trial.address);
    answer.set_called_off(trial.called_off);
  }
  return known;
}

bool TrialBook::awaits_records() const { return !awaited_.empty(); }

void TrialBook::enter_pair(const PlannedTrial& planned, std::vector<pb::Trial> records) {
  const auto is_blamed = [](const pb::Trial& record) {
    return record.blame() != pb::Trial::BLAME_UNSPECIFIED;
  };
  const auto was_wrong = [](const pb::Trial& record) { return record.has_verified() && !record.verified(); };
  const bool wrong = std::ranges::any_of(records, was_wrong);
  for (std::size_t i = 0; i < records.size(); ++i) {
    if (is_blamed(records[i]))
      (*result_of(*planned.members[i].node).add_trials() = records[i]).set_pair(true);
  }
  // To its partner, a process that has failed looks just like a dead link.
  if (!wrong &&
      (std::ranges::any_of(records, is_blamed) || (planned.on_rail && stayed_on_machine(records.front()))))
    return;
  for (const int end : {0, 1}) {
    const PlannedTrial::Member& own = end == 0 ? planned.members.front() : planned.members.back();
    const PlannedTrial::Member& other = end == 0 ? planned.members.back() : planned.members.front();
    const pb::Trial& record = end == 0 ? records.front() : records.back();
    pb::Lane& lane = *std::ranges::find(*result_of(*own.node).mutable_lanes(),
                                        end == 0 ? own.cards.front() : own.cards.back(), &pb::Lane::card);
    if (!record.path().transports().empty() || lane.path().net().empty())
      *lane.mutable_path() = record.path();
    pb::Exchange& exchange = *lane.mutable_network()->add_exchanges();
    exchange.set_round(round_);
    exchange.set_survey(planned.survey);
    exchange.set_partner(&own == &other ? name_of_card(end == 0 ? own.cards.back() : own.cards.front())
                                        : other.node->host());
    exchange.set_trouble(record.trouble());
    if (wrong) exchange.set_verified(false);
    if (!record.trouble().empty() || record.collectives_size() != 2) continue;
    exchange.set_verified(!wrong && record.verified());
    exchange.set_send_gb_per_s(record.collectives(end).bus_gb_per_s());
    exchange.set_receive_gb_per_s(record.collectives(1 - end).bus_gb_per_s());
    exchange.set_latency_us(std::min(record.collectives(0).latency_us(), record.collectives(1).latency_us()));
  }
}

void TrialBook::close_round() {
  std::set<std::string_view> silent;
  for (const auto& [trial, place] : awaited_) silent.insert(trial.second);
  // Where most are silent, it is the run that has ended.
  const bool stand_out = 2 * silent.size() <= results_.size();
  for (std::size_t number = 0; number < open_.size(); ++number) {
    const PlannedTrial& planned = open_[number].planned;
    std::vector<pb::Trial> records;
    for (std::optional<pb::Trial>& sent : open_[number].records) {
      pb::Trial& record = records.emplace_back(sent.value_or(pb::Trial()));
      if (!sent) {
        record.set_trouble(stand_out ? "nothing more was heard from its rank, while the others answered"
                                     : "the run ended before its record arrived");
        record.set_blame(stand_out ? pb::Trial::PROCESS : pb::Trial::RUN);
      }
      record.set_round(round_);
      record.set_number(static_cast<unsigned>(number));
      record.set_group(planned.group);
      record.set_part(planned.part);
      record.set_ranks(planned.ranks());
      record.set_seconds(planned.seconds);
      for (pb::Collective& collective : *record.mutable_collectives()) {
        if (records.size() > 1 || planned.part) collective.clear_points();
        if (records.size() > 1) collective.clear_windows();
      }
    }
    if (planned.pair) {
      enter_pair(planned, std::move(records));
      continue;
    }
    for (std::size_t i = 0; i < records.size(); ++i)
      *result_of(*planned.members[i].node).add_trials() = std::move(records[i]);
  }
  open_.clear();
  awaited_.clear();
}

pb::Report TrialBook::finish() && {
  close_round();
  if (among_of(test_) == Among::rail) {
    for (auto& [node, result] : results_) sum_up_rails(*result);
  }
  sum_up_trials(report_, test_);
  return std::move(report_);
}

}  // namespace fleetpeak::coordinator
