#include "logs/digest.h"

#include <re2/re2.h>

#include <algorithm>
#include <cmath>

#include "common/clock.h"
#include "common/input.h"
#include "logs/bus_id.h"

namespace fleetpeak::logs {
namespace {

using Event = pb::LogEvent;

constexpr std::size_t longest_text = 200;
constexpr std::size_t longest_stamp = 40;

bool has(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

// Nearly all lines are about something else, and are not taken apart.
bool may_matter(std::string_view text) {
  static const RE2 words("NVRM|SXid|NVSwitch|PCIe Bus Error|mlx[45]_|Linux version", RE2::Latin1);
  return RE2::PartialMatch({text.data(), text.size()}, words);
}

bool is_of_nvidia(const Event& event) {
  return event.kind() == Event::XID || event.kind() == Event::SXID || event.kind() == Event::START_FAILED;
}

}  // namespace

EventKey key_of(const Event& event) {
  return {event.kind(), event.pci_bus_id(), event.number(), event.grade()};
}

pb::Recovery recovery_named(std::string_view words) {
  const std::string lower = lowercase(words);
  if (has(lower, "reboot")) return pb::REBOOT;
  if (has(lower, "reset")) return has(lower, "drain") ? pb::DRAIN_AND_RESET : pb::RESET;
  if (has(lower, "p2p")) return pb::DRAIN_P2P;
  return has(lower, "none") ? pb::NO_ACTION : pb::RECOVERY_UNSPECIFIED;
}

// The year that puts it nearest to the line before.
void Digest::place_in_year(Line& line) {
  constexpr double year = 366 * seconds_per_day;
  if (!line.yearless || !line.time) return;
  *line.time += year * std::round((last_yearless_.value_or(*line.time) - *line.time) / year);
  last_yearless_ = line.time;
}

// Both the order of the lines and their times have to agree, since a log may be reversed or pieced together.
template <typename Concerns>
void Digest::follow(const Line& line, Event::Sequel sequel, Concerns concerns) {
  for (auto& [key, entry] : entries_) {
    if (concerns(entry.event) && !(line.time && entry.time > line.time))
      entry.event.set_followed_by(std::max(entry.event.followed_by(), sequel));
  }
}

// What is history goes first.
bool Digest::make_room(Event::Kind kind) {
  const auto is_of_kind = [&](const auto& entry) { return entry.second.event.kind() == kind; };
  if (std::cmp_less(std::ranges::count_if(entries_, is_of_kind), most_events_of_a_kind)) return true;
  const auto past = std::ranges::find_if(entries_, [&](const auto& entry) {
    return is_of_kind(entry) && entry.second.event.followed_by() == Event::REBOOT;
  });
  if (past == entries_.end()) return !(overflowed_ = true);
  entries_.erase(past);
  return true;
}

Event* Digest::record(const Line& line, Event::Kind kind, const std::string& bus_id, unsigned number,
                      Event::Grade grade) {
  const EventKey key{kind, bus_id, number, grade};
  if (!entries_.contains(key) && !make_room(kind)) return nullptr;
  Entry& entry = entries_[key];
  Event& event = entry.event;
  if (event.followed_by() != Event::SEQUEL_UNSPECIFIED) entry = {};
  entry.time = std::max(entry.time, line.time);
  event.set_kind(kind);
  event.set_pci_bus_id(bus_id);
  event.set_number(number);
  event.set_grade(grade);
  event.set_text(one_line(std::string_view(line.message).substr(0, longest_text)) +
                 (line.message.size() > longest_text ? "..." : ""));
  event.set_time(one_line(std::string_view(line.stamp).substr(0, longest_stamp)));
  // 0 stands for an event that is in no log.
  event.set_position(line.sequence ? *line.sequence + 1 : lines_);
  if (event.lines() < UINT32_MAX) event.set_lines(event.lines() + 1);
  return &event;
}

void Digest::read_xid(const Line& line, const std::string& bus_id, unsigned number, const std::string& rest) {
  // The last match, since a program's name comes before it.
  static const RE2 graded(R"(.*\b(Fatal|Nonfatal) +XC\d)", RE2::Latin1);
  static const RE2 change(R"(changed from \w+ \(([^)]*)\) to \w+ \(([^)]*)\))", RE2::Latin1);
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
    follow(line, Event::RESET, [&](const Event& event) {
      return event.pci_bus_id() == bus_id && (was_reset || event.number() == recovery_xid);
    });
  }
}

void Digest::read_nvidia(const Line& line) {
  static const RE2 xid(R"(NVRM: Xid \(([^)]*)\): (\d{1,6})\b(.*))", RE2::Latin1);
  static const RE2 identity(R"(NVRM: GPU at (\S+) (GPU-[[:xdigit:]-]{36}))", RE2::Latin1);
  const std::string& message = line.message;
  std::string address, rest;
  unsigned number = 0;
  if (RE2::PartialMatch(message, xid, &address, &number, &rest))
    return read_xid(line, bus_id_in(address), number, rest);
  if (message.starts_with("NVRM: loading NVIDIA")) return follow(line, Event::RESET, is_of_nvidia);
  const std::string bus_id = bus_id_in(message);
  if (RE2::PartialMatch(message, identity, &address, &rest)) {
    if (uuids_.size() < most_events_of_a_kind || uuids_.contains(bus_id)) uuids_[bus_id] = rest;
  } else if (has(message, "fallen off the bus")) {
    const std::string& card = bus_id.empty() ? named_card_ : bus_id;
    // The driver says it again after the Xid.
    const auto known = entries_.find({Event::XID, card, fallen_off_xid, Event::GRADE_UNSPECIFIED});
    if (known == entries_.end() || known->second.event.followed_by() != Event::SEQUEL_UNSPECIFIED)
      record(line, Event::XID, card, fallen_off_xid);
  } else if (has(message, "RmInitAdapter failed")) {
    record(line, Event::START_FAILED, bus_id);
  } else if (has(message, "The NVIDIA GPU")) {
    named_card_ = bus_id;
  }
}

// An SXid's further lines, of its engine and its data, have no such word. The second form is the fabric
// manager's.
void Digest::read_switch(const Line& line) {
  static const RE2 sxid(R"(SXid \([^)]*\): (\d{1,6}), (Fatal|Non-fatal))", RE2::Latin1);
  static const RE2 managed(R"(detected NVSwitch (fatal|non-fatal) error (\d{1,6}) )", RE2::Latin1);
  unsigned number = 0;
  std::string word;
  if ((!line.foreign && RE2::PartialMatch(line.message, sxid, &number, &word)) ||
      RE2::PartialMatch(line.message, managed, &word, &number)) {
    record(line, Event::SXID, bus_id_in(line.message), number,
           lowercase(word) == "fatal" ? Event::FATAL : Event::NONFATAL);
  }
}

// Of the lines of one error, this is the one from the device that had it. Kernel 6.8 changed the words.
void Digest::read_pcie(const Line& line) {
  static const RE2 error(
      R"((\S+) (\S+): (?:AER: )?PCIe Bus Error: severity=(Correct|Uncorrect\w+ \((?:Non-)?))", RE2::Latin1);
  std::string driver, address, severity;
  if (!RE2::PartialMatch(line.message, error, &driver, &address, &severity)) return;
  const Event::Grade grade = severity == "Correct"        ? Event::CORRECTED
                             : severity.ends_with("Non-") ? Event::NONFATAL
                                                          : Event::FATAL;
  if (Event* event = record(line, Event::PCIE_ERROR, bus_id_in(address), 0, grade))
    event->set_driver(one_line(driver.substr(0, longest_stamp)));
}

// Sound adapters log "insufficient power on the PCIe slot" at every boot, and ACCESS_REG failures whenever a
// counter of a firmware-owned port is read.
void Digest::read_adapter(const Line& line) {
  static const RE2 fatal(
      R"(Fatal error (?:\d+ )?detected|PCI slot (?:\d+ )?is unavailable|Internal error detected)",
      RE2::Latin1);
  static const RE2 trouble(
      R"((?i)health compromised|Health issue observed|High temperature|module event\[error\])", RE2::Latin1);
  const std::string bus_id = bus_id_in(line.message);
  if (RE2::PartialMatch(line.message, fatal)) {
    record(line, Event::ADAPTER_ERROR, bus_id, 0, Event::FATAL);
  } else if (RE2::PartialMatch(line.message, trouble)) {
    record(line, Event::ADAPTER_ERROR, bus_id, 0, Event::NONFATAL);
  } else if (has(line.message, "health recovery succe")) {
    follow(line, Event::RESET, [&](const Event& event) { return event.pci_bus_id() == bus_id; });
  }
}

void Digest::add(std::string_view text) {
  static const RE2 boot(R"(^Linux version \d+\.\d+)", RE2::Latin1);
  ++lines_;
  if (text.starts_with("-- Boot ") || text.starts_with("-- Reboot --")) {
    boot_marked_ = true;
    return;
  }
  if (!boot_marked_ && !may_matter(text)) return;
  Line line = parse_line(text);
  place_in_year(line);
  const std::string& message = line.message;
  if (std::exchange(boot_marked_, false) || (!line.foreign && RE2::PartialMatch(message, boot)))
    follow(line, Event::REBOOT, [](const Event& /*event*/) { return true; });
  if (has(message, "SXid") || has(message, "NVSwitch ")) read_switch(line);
  // Agents repeat the kernel's lines, and sudo those that someone searched for.
  if (line.foreign) return;
  if (has(message, "NVRM")) {
    read_nvidia(line);
  } else if (has(message, "PCIe Bus Error")) {
    read_pcie(line);
  } else if (has(message, "mlx")) {
    read_adapter(line);
  }
}

std::vector<Event> Digest::events() const {
  std::vector<Event> events;
  events.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) events.push_back(entry.event);
  std::ranges::stable_sort(events, {}, &Event::position);
  return events;
}

}  // namespace fleetpeak::logs
