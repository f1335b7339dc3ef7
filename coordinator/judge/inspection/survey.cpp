#include "coordinator/judge/inspection/survey.h"

#include <algorithm>
#include <cstdlib>

#include "catalog/unread.h"
#include "common/clock.h"
#include "common/hostlist.h"
#include "logs/digest.h"

namespace fleetpeak::coordinator {
namespace {

using When = pb::LastInspection::Moment;
using Mark = pb::LastInspection::Mark;

// A reading is stamped when all of it is done, so of two that are closer than this either may be the older.
constexpr double longest_reading_seconds = 60;
constexpr int most_flaps_kept = 64;
constexpr std::size_t most_marks_kept = 256;
constexpr std::size_t most_events_kept = 512;

When moment_of(const pb::Inspection& inspection) {
  When moment;
  moment.set_boot_id(inspection.boot_id());
  if (inspection.has_uptime_seconds()) moment.set_uptime_seconds(inspection.uptime_seconds());
  moment.set_time(inspection.time());
  return moment;
}

// Within one boot no step of the clock can upset it.
double seconds_between(const When& from, const When& to) {
  return from.boot_id() == to.boot_id() && from.has_uptime_seconds() && to.has_uptime_seconds()
             ? to.uptime_seconds() - from.uptime_seconds()
             : to.time() - from.time();
}

/// The reading is older than what is known. One of an earlier boot was taken before the known boot began,
/// which tells it from a new boot whose clock is somewhat behind.
bool is_late(const When& known, const When& reading) {
  return seconds_between(known, reading) < 0 &&
         (known.boot_id() == reading.boot_id() || reading.time() < known.time() - known.uptime_seconds());
}

class Surveyor {
 public:
  explicit Surveyor(const pb::Node& node) : node_(node), last_(node.last_inspection()) {
    const auto take = [&](const auto& marks, std::map<std::string, Mark>& by_name) {
      for (const Mark& mark : marks) {
        Mark& own = by_name[mark.name()] = mark;
        if (!own.has_moment()) *own.mutable_moment() = last_.moment();
      }
    };
    take(last_.cards(), card_marks_);
    take(last_.ports(), port_marks_);
  }

  Survey finish() && {
    if (node_.inspections().empty()) return {};
    const pb::Inspection& first = node_.inspections(0);
    const When start = moment_of(first);
    const bool same_boot = start.boot_id() == last_.moment().boot_id();
    if (first.has_uptime_seconds()) survey_.uptime_seconds = first.uptime_seconds();
    if (same_boot) {
      for (const pb::LogEvent& event : last_.events()) events_[logs::key_of(event)] = {event, false};
    }
    for (const pb::Inspection& inspection : node_.inspections()) {
      if (inspection.has_host()) survey_.host = &inspection.host();
      // The cards first: a reset undoes only what was known before it.
      for (const pb::CardState& card : inspection.cards()) take_card(inspection, card);
      for (const pb::PortState& port : inspection.ports()) take_port(inspection, port);
      for (const pb::LogEvent& event : inspection.events()) take_event(inspection, event);
    }
    find_unlogged_resets(first);
    list_ports();
    if (is_late(last_.moment(), start) && !same_boot) {
      survey_.to_keep = last_;
    } else {
      keep(is_late(last_.moment(), start) ? last_.moment() : start);
    }
    for (auto& [key, seen] : events_) {
      if (is_of_another_job(seen.event)) {
        survey_.of_other_jobs.insert(seen.event.pci_bus_id());
      } else {
        survey_.events.push_back(std::move(seen));
      }
    }
    return std::move(survey_);
  }

 private:
  bool is_listed(const std::string& bus_id) const {
    return std::ranges::count(node_.gpus(), bus_id, &pb::Gpu::pci_bus_id) > 0;
  }

  // A card that the driver has lost is hidden just as one of another job is.
  bool is_of_another_job(const pb::LogEvent& event) const {
    const std::string& bus_id = event.pci_bus_id();
    if (bus_id.empty() || is_listed(bus_id)) return false;
    const auto was_read = [&](const pb::Inspection& inspection) {
      return std::ranges::count(inspection.cards(), bus_id, &pb::CardState::pci_bus_id) > 0;
    };
    if (std::ranges::any_of(node_.inspections(), was_read)) return true;
    const bool tells_of_loss = event.kind() == pb::LogEvent::XID && event.number() == logs::fallen_off_xid;
    return std::ranges::count(node_.pci_bus_ids(), bus_id) > 0 && !tells_of_loss &&
           node_.driver_error().empty() && node_.own_failure().empty();
  }

  /// True if the device has been reset since, within this boot. A reading that is older than its mark has
  /// been counted already.
  static bool advance(Mark& mark, pb::Counters counters, const When& now, Rise& rise) {
    bool was_reset = false;
    if (mark.has_moment()) {
      if (is_late(mark.moment(), now)) return false;
      const bool same_boot = mark.moment().boot_id() == now.boot_id();
      const double seconds = std::max(0.0, seconds_between(mark.moment(), now));
      if (same_boot && seconds < longest_reading_seconds) undo_overtaking(mark.counters(), counters);
      was_reset = same_boot && has_started_over(mark.counters(), counters);
      add_rise(mark.counters(), counters, was_reset || !same_boot, seconds, rise);
      if (was_reset || !same_boot) forget_start(*mark.mutable_counters());
    }
    // A counter that could not be read this time is compared with its last reading later.
    mark.mutable_counters()->MergeFrom(counters);
    *mark.mutable_moment() = now;
    return was_reset;
  }

  struct News {
    bool was_reset = false;
    /// What the record has not counted yet.
    Rise rise;
  };

  // A timer may have moved the record's mark during a long run. What the load did is that run's news too.
  News count(const pb::Inspection& inspection, const pb::Counters& counters, Mark& mark, Rise& total) {
    News news;
    news.was_reset = advance(mark, counters, moment_of(inspection), news.rise);
    Rise in_run;
    advance(own_marks_[mark.name()], counters, moment_of(inspection), in_run);
    total.add(inspection.stage() == 0 ? news.rise : in_run);
    return news;
  }

  void follow_card(const std::string& bus_id, std::uint64_t up_to, pb::LogEvent::Sequel sequel) {
    for (auto& [key, seen] : events_) {
      if (seen.event.pci_bus_id() == bus_id && seen.event.position() <= up_to)
        seen.event.set_followed_by(std::max(seen.event.followed_by(), sequel));
    }
  }

  static void lay_over(const pb::CardState& card, pb::CardState& earlier) {
    if (card.has_fabric()) earlier.clear_fabric();
    if (!card.failed_queries().empty()) earlier.clear_failed_queries();
    earlier.MergeFrom(card);
  }

  void take_card(const pb::Inspection& inspection, const pb::CardState& card) {
    if (!is_listed(card.pci_bus_id())) return;
    CardSurvey& seen = survey_.cards[card.pci_bus_id()];
    lay_over(card, seen.now);
    if (inspection.stage() == 0) seen.before = seen.now;
    const std::string& name = card.uuid().empty() ? card.pci_bus_id() : card.uuid();
    Mark& mark = card_marks_[name];
    mark.set_name(name);
    // Without persistence mode a card also starts over between two parts of a run.
    if (count(inspection, card.counters(), mark, inspection.stage() == 0 ? seen.since_last : seen.under_load)
            .was_reset &&
        inspection.stage() == 0 && !inspection.boot_id().empty())
      follow_card(card.pci_bus_id(), UINT64_MAX, pb::LogEvent::RESET);
  }

  void take_port(const pb::Inspection& inspection, const pb::PortState& port) {
    PortSurvey& seen = ports_[port.name()];
    seen.now = port;
    if (const auto known = port_marks_.find(port.name());
        known != port_marks_.end() && known->second.has_gbit_per_s())
      seen.earlier_gbit_per_s = known->second.gbit_per_s();
    if (!port.up()) return;
    Mark& mark = port_marks_[port.name()];
    mark.set_name(port.name());
    mark.set_gbit_per_s(std::max(mark.gbit_per_s(), port.gbit_per_s()));
    const Rise rise = count(inspection, port.counters(), mark, seen.rise).rise;
    auto& flaps = *mark.mutable_flaps();
    const auto is_old = [&](double time) { return inspection.time() - time > seconds_per_day; };
    flaps.erase(std::remove_if(flaps.begin(), flaps.end(), is_old), flaps.end());
    // Of flaps that are spread over more than a day, only that day's share.
    const double fresh = static_cast<double>(rise.counters.link_downs()) *
                         std::min(1.0, seconds_per_day / std::max(1.0, rise.seconds));
    for (int added = 1; added <= fresh && flaps.size() < most_flaps_kept; ++added)
      flaps.Add(inspection.time());
    seen.flaps_in_a_day = flaps.size();
  }

  void take_event(const pb::Inspection& inspection, const pb::LogEvent& event) {
    const auto [place, is_first] = events_.try_emplace(logs::key_of(event), EventSurvey{event, true});
    EventSurvey& seen = place->second;
    if (is_first) return;
    // What came during this run is its news, even if a timer has counted it meanwhile.
    if (event.position() > seen.event.position() || inspection.stage() > 0) {
      const std::string test = seen.is_new ? seen.event.test() : "";
      const std::uint64_t position = std::max(event.position(), seen.event.position());
      const unsigned lines = inspection.stage() > 0 ? seen.event.lines() + event.lines() : event.lines();
      seen = {event, true};
      seen.event.set_position(position);
      seen.event.set_lines(lines);
      if (!test.empty()) seen.event.set_test(test);
    } else {
      seen.event.set_followed_by(std::max(seen.event.followed_by(), event.followed_by()));
    }
  }

  // nvidia-smi -r writes nothing to the log, but the driver then no longer asks for what its Xid 154 did.
  void find_unlogged_resets(const pb::Inspection& first) {
    // The log is read a moment after the cards, and its clock drifts.
    constexpr double least_age_seconds = 60;
    for (const pb::LogEvent& event : first.events()) {
      const auto card = survey_.cards.find(event.pci_bus_id());
      const double logged = std::atof(event.time().c_str());
      if (event.number() == logs::recovery_xid && event.recovery() > pb::NO_ACTION &&
          event.recovery() != pb::DRAIN_P2P && card != survey_.cards.end() &&
          card->second.now.recovery() == pb::NO_ACTION && logged > 0 &&
          logged < first.uptime_seconds() - least_age_seconds)
        follow_card(event.pci_bus_id(), event.position(), pb::LogEvent::RESET);
    }
  }

  void list_ports() {
    // Without the host, a reader has not finished, or was another rank's.
    const bool all_were_read = (survey_.host != &pb::HostState::default_instance() || !ports_.empty()) &&
                               !unread::has(node_, unread::all_ports);
    for (const auto& [name, mark] : port_marks_) {
      if (!all_were_read || ports_.contains(name) || !mark.has_gbit_per_s() ||
          unread::has(node_, unread::port(name)))
        continue;
      PortSurvey& gone = ports_[name] = {.vanished = true, .earlier_gbit_per_s = mark.gbit_per_s()};
      gone.now.set_name(name);
    }
    const auto how_many = [&](auto holds) {
      return std::ranges::count_if(ports_, [&](const auto& port) { return holds(port.second); });
    };
    // Adapters change their names with the rules of udev, or when a bond is made. A container may show none.
    const bool renamed =
        how_many([](const PortSurvey& port) { return port.now.up() && !port.earlier_gbit_per_s; }) > 0;
    const bool hidden =
        how_many([](const PortSurvey& port) { return !port.vanished; }) == 0 && node_.pci_bus_ids().empty();
    for (auto& [name, port] : ports_) {
      if (port.vanished && renamed) port_marks_.erase(name);
      if (!port.vanished || !(renamed || hidden)) survey_.ports.push_back(std::move(port));
    }
    std::ranges::sort(survey_.ports, [](const PortSurvey& a, const PortSurvey& b) {
      return natural_less(a.now.name(), b.now.name());
    });
  }

  void keep(const When& moment) {
    pb::LastInspection& kept = survey_.to_keep;
    *kept.mutable_moment() = moment;
    const std::string common = moment.SerializeAsString();
    const auto give = [&](const std::map<std::string, Mark>& marks, auto& list) {
      for (const auto& [name, mark] : marks) {
        const bool is_current = mark.moment().SerializeAsString() == common;
        if (!is_current && marks.size() > most_marks_kept) continue;
        Mark& added = *list.Add() = mark;
        if (is_current) added.clear_moment();
      }
    };
    give(card_marks_, *kept.mutable_cards());
    give(port_marks_, *kept.mutable_ports());
    for (const auto& [key, seen] : events_) {
      if ((seen.is_new && is_of_another_job(seen.event)) ||
          std::cmp_greater_equal(kept.events_size(), most_events_kept))
        continue;
      *kept.add_events() = seen.event;
    }
  }

  const pb::Node& node_;
  const pb::LastInspection& last_;
  std::map<std::string, Mark> card_marks_, port_marks_, own_marks_;
  std::map<std::string, PortSurvey> ports_;
  std::map<logs::EventKey, EventSurvey> events_;
  Survey survey_;
};

}  // namespace

Survey survey_of(const pb::Node& node) { return Surveyor(node).finish(); }

}  // namespace fleetpeak::coordinator
