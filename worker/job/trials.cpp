#include "worker/job/trials.h"

#include <algorithm>
#include <list>

#include "common/input.h"
#include "common/interrupt.h"
#include "worker/child/trial_crew.h"
#include "worker/simulator/simulated_collectives.h"

namespace fleetpeak::worker {
namespace {

// A larger simulated fleet has more cards than one host has time to start processes for.
constexpr std::size_t most_simulated_cards_with_children = 16;
constexpr double seconds_between_asking = 0.05;
constexpr double seconds_between_asking_once_begun = 0.5;

bool has_children(const std::optional<Fleet>& fleet, std::size_t own_hosts) {
  if (!fleet) return true;
  std::size_t cards = 0;
  for (const auto& [name, host] : fleet->hosts) cards += fleet->kinds[host.kind].gpus;
  return own_hosts == 1 && cards <= most_simulated_cards_with_children;
}

/// Beside the site's own settings.
std::map<std::string, std::string> trial_environment(const pb::Plan& plan, const pb::TrialOrder& order,
                                                     const std::string& host, const pb::NcclCard& card) {
  std::map<std::string, std::string> settings;
  if (plan.ranks_share_card()) settings["NCCL_HOSTID"] = host;
  if (order.on_rail() || plan.ranks_share_card()) settings["NCCL_MNNVL_ENABLE"] = "0";
  if (order.on_rail() && !card.port().empty()) settings["NCCL_IB_HCA"] = "=" + card.port();
  return settings;
}

std::vector<TrialCrew::Place> places_of(const pb::Job& blank, const pb::TrialOrder& order,
                                        const pb::NcclSetup& setup) {
  const pb::TrialOrder::Member& member = order.members(0);
  std::vector<TrialCrew::Place> places;
  std::vector<std::string> uuids;
  for (const unsigned index : member.cards()) {
    const pb::NcclCard& card = *std::ranges::find(setup.cards(), index, &pb::NcclCard::card);
    TrialCrew::Place place{blank, trial_environment(blank.plan(), order, member.host(), card)};
    pb::Job::Seat& seat = *place.job.mutable_seat();
    *seat.mutable_order() = order;
    *seat.mutable_card() = card;
    seat.set_host(member.host());
    seat.set_ordinal(static_cast<unsigned>(places.size()));
    seat.set_rank(member.first_rank() + seat.ordinal());
    places.push_back(std::move(place));
    uuids.push_back(card.uuid());
  }
  for (TrialCrew::Place& place : places) place.environment["CUDA_VISIBLE_DEVICES"] = joined(uuids, ",");
  return places;
}

/// Tells the coordinator the addresses that were made here, and the crews what it knows.
void exchange_addresses(const JobClient& client, std::list<TrialCrew>& crews) {
  pb::Introductions request;
  request.set_test(crews.front().order().test());
  request.set_round(crews.front().order().round());
  for (const TrialCrew& crew : crews) {
    pb::Introductions::Entry& entry = *request.add_trials();
    entry.set_number(crew.order().number());
    entry.set_address(crew.address());
    entry.set_called_off(crew.has_trouble());
  }
  const pb::Introductions known = client.introduce(std::move(request));
  for (TrialCrew& crew : crews) {
    const auto entry =
        std::ranges::find(known.trials(), crew.order().number(), &pb::Introductions::Entry::number);
    if (entry == known.trials().end()) continue;
    entry->called_off() ? crew.call_off("another member gave up") : crew.introduce(entry->address());
  }
}

}  // namespace

void Trials::play(const google::protobuf::RepeatedPtrField<pb::TrialOrder>& orders, double retry_seconds) {
  const pb::Plan& plan = client_.plan();
  if (!has_children(fleet_, setups_.size())) {
    for (const pb::TrialOrder& order : orders) {
      const SimulatedTrial simulated(*fleet_, order, plan.simulation().noise_seed());
      for (const pb::TrialOrder::Member& member : order.members())
        sender_.add(member.host(), order, simulated.seen_by(member.host(), member.first_rank()));
    }
    return;
  }
  reap_children();
  pb::Job blank;
  blank.set_kind(pb::Job::TRIAL);
  blank.set_nccl(library_);
  *blank.mutable_plan() = plan;
  std::list<TrialCrew> crews;
  for (const pb::TrialOrder& order : orders)
    crews.emplace_back(places_of(blank, order, setups_.at(order.members(0).host())));

  Clock::time_point asked;
  while (!crews.empty()) {
    std::vector<const Child*> children;
    for (const TrialCrew& crew : crews) crew.add_children(children);
    Child::wait_for_any(children, client_.deadline());
    for (TrialCrew& crew : crews) {
      crew.advance();
      if (interrupt_signal() != 0) crew.end_now("the run was interrupted");
      if (Clock::now() >= client_.deadline()) crew.end_now("the run's time ran out");
    }
    const bool has_news = std::ranges::any_of(crews, &TrialCrew::is_finished);
    const double pause = std::ranges::all_of(crews, &TrialCrew::has_begun) ? seconds_between_asking_once_begun
                                                                           : seconds_between_asking;
    if (interrupt_signal() == 0 && (has_news || seconds_since(asked) > std::max(pause, retry_seconds))) {
      exchange_addresses(client_, crews);
      asked = Clock::now();
    }
    crews.remove_if([&](TrialCrew& crew) {
      if (crew.is_finished()) sender_.add(crew.order().members(0).host(), crew.order(), crew.record());
      return crew.is_finished();
    });
  }
}

}  // namespace fleetpeak::worker
