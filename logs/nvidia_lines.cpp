// The words of NVIDIA's drivers, for cards and for NVSwitches.
#include <re2/re2.h>

#include <algorithm>
#include <utility>

#include "common/input.h"
#include "logs/bus_id.h"
#include "logs/digest.h"

namespace fleetpeak::logs {
namespace {

bool is_of_nvidia(const Event& event) {
  return event.kind() == Event::XID || event.kind() == Event::SXID || event.kind() == Event::START_FAILED;
}

}  // namespace

void Digest::read_xid(const Line& line, const std::string& bus_id, unsigned number, const std::string& rest) {
  // The last match, since a program's name comes before it.
  static const RE2 graded(R"(.*\b(Fatal|Nonfatal) +XC\d)", RE2::Latin1);
  static const RE2 change(R"(changed from \w+ \(([^)]*)\) to \w+ \(([^)]*)\))", RE2::Latin1);
  static const RE2 cause(R"(caused by previous Xid (\d{1,6}))", RE2::Latin1);
  // An excerpt, or a log that has wrapped, may lack that one's own line.
  if (unsigned first = 0;
      RE2::PartialMatch(rest, cause, &first) && std::ranges::none_of(entries_, [&](const auto& known) {
        return known.second.event.pci_bus_id() == bus_id && known.second.event.number() == first;
      }))
    record(line, Event::XID, bus_id, first);
  std::string word, from, to;
  if (number != recovery_xid || !RE2::PartialMatch(rest, change, &from, &to)) {
    RE2::PartialMatch(rest, graded, &word);
    record(line, Event::XID, bus_id, number,
           word.empty()      ? Event::GRADE_UNSPECIFIED
           : word == "Fatal" ? Event::FATAL
                             : Event::NONFATAL);
  } else if (recovery_named(to) != pb::NO_ACTION) {
    if (Event* event = record(line, Event::XID, bus_id, number)) event->set_recovery(recovery_named(to));
  } else {
    // Draining peer traffic ends by itself, and is no reset.
    const bool was_reset = recovery_named(from) != pb::DRAIN_P2P;
    follow(line, Event::RESET, [&](const Entry& entry) {
      const Event& event = entry.event;
      if (event.pci_bus_id().empty())
        return was_reset && event.kind() == Event::XID && event.number() == unnumbered_xid;
      return event.pci_bus_id() == bus_id && (was_reset || event.number() == recovery_xid);
    });
  }
}

void Digest::read_nvidia(const Line& line) {
  static const RE2 xid(R"(NVRM: +Xid +\(([^)]*)\): +(\d{1,6})\b(.*))", RE2::Latin1);
  static const RE2 identity(R"(NVRM: GPU at (\S+) (GPU-[[:xdigit:]-]{36}))", RE2::Latin1);
  // A mail may have wrapped it.
  static const RE2 fallen(R"(fallen off the bus|GPU has(?: fallen(?: off(?: the)?)?)?$)", RE2::Latin1);
  const std::string& message = line.message;
  std::string address, rest;
  unsigned number = 0;
  if (RE2::PartialMatch(message, xid, &address, &number, &rest))
    return read_xid(line, bus_id_in(address), number, rest);
  const std::string bus_id = bus_id_in(message);
  if (RE2::PartialMatch(message, identity, &address, &rest)) {
    if (uuids_.size() < most_events_of_a_kind || uuids_.contains(bus_id)) uuids_[bus_id] = rest;
  } else if (RE2::PartialMatch(message, fallen)) {
    const std::string& card = bus_id.empty() ? named_card_ : bus_id;
    // The driver says it again after the Xid.
    const auto known = entries_.find({Event::XID, card, fallen_off_xid, Event::GRADE_UNSPECIFIED});
    if (known == entries_.end() || known->second.event.followed_by() != Event::SEQUEL_UNSPECIFIED)
      record(line, Event::XID, card, fallen_off_xid);
  } else if (message.starts_with("NVRM: Xid")) {
    record(line, Event::XID, bus_id, unnumbered_xid);
  } else if (has(message, "NV_ERR_RESET_REQUIRED")) {
    const bool is_explained = std::ranges::any_of(entries_, [](const auto& known) {
      return known.second.event.number() == recovery_xid &&
             known.second.event.followed_by() == Event::SEQUEL_UNSPECIFIED;
    });
    if (Event* event = is_explained ? nullptr : record(line, Event::XID, "", unnumbered_xid, Event::FATAL))
      event->set_recovery(pb::RESET);
  } else {
    if (has(message, "The NVIDIA GPU")) named_card_ = bus_id;
    read_start(line);
  }
}

void Digest::read_start(const Line& line) {
  static const RE2 probe(R"(^nvidia(?:: probe of \S+| \S+ probe with driver nvidia) failed)", RE2::Latin1);
  static const RE2 legacy(R"((?i)legacy|not supported by)", RE2::Latin1);
  const std::string& message = line.message;
  const bool is_loading = message.starts_with("NVRM: loading NVIDIA");
  if (is_loading)
    follow(line, Event::RESET,
           [](const Entry& entry) { return is_of_nvidia(entry.event) && !entry.awaits_loading; });
  if (is_loading || has(message, "None of the NVIDIA")) {
    for (auto& [key, entry] : entries_) entry.awaits_loading = false;
    is_legacy_card_ = false;
  } else if (has(message, "RmInitAdapter failed")) {
    record(line, Event::START_FAILED, bus_id_in(message));
  } else if (has(message, "necessary power cables")) {
    record(line, Event::START_FAILED, bus_id_in(message), 0, Event::FATAL);
  } else if (RE2::PartialMatch(message, probe)) {
    if (!std::exchange(is_legacy_card_, false))
      record(line, Event::START_FAILED, bus_id_in(message), 0, Event::FATAL);
  } else if (RE2::PartialMatch(message, legacy)) {
    is_legacy_card_ = true;
  }
}

// An SXid's further lines, of its engine and its data, have no such word. The second form is the fabric
// manager's.
void Digest::read_switch(const Line& line) {
  static const RE2 sxid(R"(SXid \([^)]*\): (\d{1,6}), (Fatal|Non-fatal|NVSWITCH Temp))", RE2::Latin1);
  static const RE2 managed(R"(detected NVSwitch (fatal|non-fatal) error (\d{1,6}) )", RE2::Latin1);
  unsigned number = 0;
  std::string word;
  if ((!line.foreign && RE2::PartialMatch(line.message, sxid, &number, &word)) ||
      RE2::PartialMatch(line.message, managed, &word, &number)) {
    record(line, Event::SXID, bus_id_in(line.message), number,
           lowercase(word) == "fatal" ? Event::FATAL : Event::NONFATAL);
  }
}

}  // namespace fleetpeak::logs
