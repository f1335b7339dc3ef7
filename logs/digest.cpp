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
// Of a line on its way to syslog.
constexpr double longest_delay_seconds = 60;

bool has(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

// Nearly all lines are about something else, and are not taken apart.
bool may_matter(std::string_view text) {
  static const RE2 words(
      "NVRM|SXid|NVSwitch|PCIe Bus Error|AER: can|DPC: cont|Hardware Error|nvidia.*probe|mlx[45]_|Linux "
      "version",
      RE2::Latin1);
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

// The order of the lines and their times have to agree, since a log may be reversed or pieced together.
bool Digest::comes_after(const Line& line, Event::Sequel sequel, const Entry& entry) const {
  if (piece_kind_ == Piece::earlier_boot) return false;
  if (piece_kind_ == Piece::this_boot && entry.piece != piece_)
    return sequel == Event::REBOOT && !entry.of_this_boot;
  if (line.time && entry.time && line.yearless == entry.yearless) return entry.time <= line.time;
  if (sequel == Event::RESET && line.uptime && entry.uptime) return entry.uptime <= line.uptime;
  // As /proc/version has it.
  const bool lacks_stamp = line.stamp.empty() && !entry.event.time().empty();
  return entry.piece == piece_ && !lacks_stamp;
}

template <typename Concerns>
void Digest::follow(const Line& line, Event::Sequel sequel, Concerns concerns) {
  for (auto& [key, entry] : entries_) {
    if (concerns(entry) && comes_after(line, sequel, entry))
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
  const bool is_history = piece_kind_ == Piece::earlier_boot;
  if (is_history && event.lines() > 0) return nullptr;
  if (event.followed_by() != Event::SEQUEL_UNSPECIFIED) entry = {};
  entry.time = std::max(entry.time, line.time);
  entry.yearless = line.yearless;
  entry.uptime = line.uptime;
  entry.piece = piece_;
  entry.of_this_boot = piece_kind_ == Piece::this_boot;
  entry.awaits_loading = kind == Event::START_FAILED && grade == Event::FATAL;
  if (is_history) event.set_followed_by(Event::REBOOT);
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

void Digest::record_pcie(const Line& line, const std::string& bus_id, Event::Grade grade,
                         const std::string& driver) {
  if (Event* event = record(line, Event::PCIE_ERROR, bus_id, 0, grade))
    event->set_driver(one_line(driver.substr(0, longest_stamp)));
}

// Of the lines of one error, the first form is from the device that had it. Kernel 6.8 changed the words.
void Digest::read_pcie(const Line& line) {
  static const RE2 error(
      R"((\S+) (\S+): (?:AER: )?PCIe Bus Error: severity=(Correct|Uncorrect\w+ \((?:Non-)?))", RE2::Latin1);
  static const RE2 card_below(R"(^(nvidia) (\S+): AER: can't recover)", RE2::Latin1);
  static const RE2 contained(R"((\S+) (\S+): DPC: containment event)", RE2::Latin1);
  std::string driver, address, severity;
  if (RE2::PartialMatch(line.message, error, &driver, &address, &severity)) {
    if (severity == "Correct") return record_pcie(line, bus_id_in(address), Event::CORRECTED, driver);
    pcie_grade_ = severity.ends_with("Non-") ? Event::NONFATAL : Event::FATAL;
  } else if (RE2::PartialMatch(line.message, contained, &driver, &address)) {
    pcie_grade_ = Event::FATAL;
  } else if (!RE2::PartialMatch(line.message, card_below, &driver, &address)) {
    return;
  }
  record_pcie(line, bus_id_in(address), pcie_grade_, driver);
}

// On many servers the firmware handles PCIe errors, and the kernel prints its record, a field on each line.
void Digest::read_firmware_report(const Line& line) {
  static const RE2 grade(R"((?:event severity|Error \d+, type): (\w+))", RE2::Latin1);
  // The ids from 22a0 to 22bf are NVSwitches, and the root ports of Grace.
  static const RE2 card(R"(vendor_id: 0x10de, device_id: 0x(?:2[^2]|22[^ab]|[^2]))", RE2::Latin1);
  const std::string& message = line.message;
  if (std::string word; RE2::PartialMatch(message, grade, &word)) {
    pcie_grade_ = word == "fatal" ? Event::FATAL : word == "recoverable" ? Event::NONFATAL : Event::CORRECTED;
    pcie_device_.clear();
  } else if (has(message, "vendor_id:") && !pcie_device_.empty()) {
    record_pcie(line, std::exchange(pcie_device_, ""), pcie_grade_,
                RE2::PartialMatch(message, card)    ? "nvidia"
                : has(message, "vendor_id: 0x15b3") ? "mlx5_core"
                                                    : "pcieport");
  } else if (has(message, "device_id:")) {
    pcie_device_ = bus_id_in(message);
  }
}

// Sound adapters log "insufficient power on the PCIe slot" at every boot, and ACCESS_REG failures whenever a
// counter of a firmware-owned port is read.
void Digest::read_adapter(const Line& line) {
  static const RE2 fatal(
      R"(Fatal error (?:\d+ )?detected|PCI slot (?:\d+ )?is unavailable|Internal error detected)",
      RE2::Latin1);
  static const RE2 trouble(
      R"((?i)health compromised|Health issue observed|High temperature|module event\[error\]|)"
      R"(timeout\. Will cause a leak|TX timeout detected)",
      RE2::Latin1);
  const std::string bus_id = bus_id_in(line.message);
  if (RE2::PartialMatch(line.message, fatal)) {
    record(line, Event::ADAPTER_ERROR, bus_id, 0, Event::FATAL);
  } else if (RE2::PartialMatch(line.message, trouble)) {
    record(line, Event::ADAPTER_ERROR, bus_id, 0, Event::NONFATAL);
  } else if (has(line.message, "health recovery succe")) {
    follow(line, Event::RESET, [&](const Entry& entry) { return entry.event.pci_bus_id() == bus_id; });
  }
}

void Digest::add(std::string_view text) {
  static const RE2 boot(R"(^Linux version \d+\.\d+)", RE2::Latin1);
  ++lines_;
  if (const std::optional<Piece> piece = piece_begun_by(text)) {
    ++piece_;
    piece_kind_ = *piece;
    return;
  }
  if (text.starts_with("-- Boot ") || text.starts_with("-- Reboot --")) {
    boot_marked_ = true;
    return;
  }
  if (!boot_marked_ && !may_matter(text)) return;
  Line line = parse_line(text);
  place_in_year(line);
  const std::string& message = line.message;
  if (std::exchange(boot_marked_, false) || (!line.foreign && RE2::PartialMatch(message, boot)))
    follow(line, Event::REBOOT, [](const Entry& /*entry*/) { return true; });
  // Where the log has only the driver's lines, a boot shows in the kernel's own stamps.
  if (line.time && line.uptime && !line.foreign) {
    follow(line, Event::REBOOT, [&](const Entry& entry) {
      return entry.piece == piece_ && entry.time && entry.uptime > *line.uptime + longest_delay_seconds;
    });
  }
  if (has(message, "SXid") || has(message, "NVSwitch ")) read_switch(line);
  // Agents repeat the kernel's lines, and sudo those that someone searched for.
  if (line.foreign) return;
  if (has(message, "NVRM")) {
    read_nvidia(line);
  } else if (has(message, " probe ")) {
    read_start(line);
  } else if (has(message, "[Hardware Error]")) {
    read_firmware_report(line);
  } else if (has(message, "PCIe Bus Error") || has(message, "AER: ") || has(message, "DPC: ")) {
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
