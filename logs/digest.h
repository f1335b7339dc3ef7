// What a kernel log says of GPUs, NVSwitches, adapters and their buses, in memory that does not grow with it.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "logs/line.h"
#include "logs/pieces.h"
#include "proto/messages.h"

namespace fleetpeak::logs {

using Event = pb::LogEvent;

/// Of a time stamp, or a driver's name.
inline constexpr std::size_t longest_stamp = 40;
/// An error of the driver whose line gives no number.
inline constexpr unsigned unnumbered_xid = 0;
inline constexpr unsigned fallen_off_xid = 79;
/// The driver announces with it what a card now needs.
inline constexpr unsigned recovery_xid = 154;
/// Of each kind. A node has some tens of devices, and each a few kinds of trouble.
inline constexpr std::size_t most_events_of_a_kind = 128;

inline bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// Two events with the same key tell of the same trouble on the same device.
using EventKey = std::tuple<int, std::string, unsigned, int>;
EventKey key_of(const Event& event);

/// From the words that nvidia-smi and Xid 154 use.
pb::Recovery recovery_named(std::string_view words);

class Digest {
 public:
  /// Lines come in the order of the log.
  void add(std::string_view text);

  /// In the order of their last lines.
  std::vector<Event> events() const;
  /// There were more than the limit, and some were left out.
  bool overflowed() const { return overflowed_; }
  /// By bus id, the UUIDs that the driver has given beside its Xids.
  const std::map<std::string, std::string>& uuids() const { return uuids_; }

 private:
  struct Entry {
    Event event;
    std::optional<double> time, uptime;
    bool yearless = false, of_this_boot = false;
    std::uint64_t piece = 0;
    /// The driver says that it is loading after it has failed to start a card, in the same attempt.
    bool awaits_loading = false;
  };

  void read_nvidia(const Line& line);
  void read_xid(const Line& line, const std::string& bus_id, unsigned number, const std::string& rest);
  void read_start(const Line& line);
  void read_switch(const Line& line);
  void read_pcie(const Line& line);
  void read_firmware_report(const Line& line);
  void record_pcie(const Line& line, const std::string& bus_id, Event::Grade grade,
                   const std::string& driver);
  void read_adapter(const Line& line);
  /// Null past the limit.
  Event* record(const Line& line, Event::Kind kind, const std::string& bus_id, unsigned number = 0,
                Event::Grade grade = Event::GRADE_UNSPECIFIED);
  bool make_room(Event::Kind kind);
  bool comes_after(const Line& line, Event::Sequel sequel, const Entry& entry) const;
  void follow(const Line& line, Event::Sequel sequel, const std::function<bool(const Entry&)>& concerns);
  void place_in_year(Line& line);

  std::map<EventKey, Entry> entries_;
  std::map<std::string, std::string> uuids_;
  std::uint64_t lines_ = 0;
  /// Of the driver's report on a card that does not answer, which has the address on a line of its own.
  std::string named_card_;
  /// The driver has said that it is not meant for the card that it is trying.
  bool is_legacy_card_ = false;
  /// Of the PCIe error whose lines are being read.
  Event::Grade pcie_grade_ = Event::NONFATAL;
  std::string pcie_device_;
  std::uint64_t piece_ = 0;
  Piece piece_kind_ = Piece::unknown;
  /// The journal has marked a new boot, whose time the next line gives.
  bool boot_marked_ = false;
  std::optional<double> last_yearless_;
  bool overflowed_ = false;
};

}  // namespace fleetpeak::logs
