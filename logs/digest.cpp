#include "logs/digest.h"

#include <re2/re2.h>

#include <algorithm>
#include <cmath>

#include "common/clock.h"
#include "common/input.h"

namespace fleetpeak::logs {
namespace {

constexpr std::size_t longest_text = 200;
// Of a line on its way to syslog.
constexpr double longest_delay_seconds = 60;

// Nearly all lines are about something else, and are not taken apart.
bool may_matter(std::string_view text) {
  static const RE2 words(
      "NVRM|SXid|NVSwitch|PCIe Bus Error|AER: can|DPC: cont|Hardware Error|nvidia.*probe|mlx[45]_|Linux "
      "version",
      RE2::Latin1);
  return RE2::PartialMatch({text.data(), text.size()}, words);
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

void Digest::follow(const Line& line, Event::Sequel sequel,
                    const std::function<bool(const Entry&)>& concerns) {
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

void Digest::add(std::string_view text) {
  static const RE2 boot(R"(^Linux version \d+\.\d+)", RE2::Latin1);
  ++lines_;
  if (text.empty()) return;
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
