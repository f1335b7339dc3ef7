// One line of a kernel log, as dmesg, /dev/kmsg, syslog or the journal writes it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace fleetpeak::logs {

struct Line {
  /// Without all that the log has put before it.
  std::string message;
  /// As it is written there.
  std::string stamp;
  /// In seconds, where the stamp is of the wall clock. Only the order of two of one log means anything.
  std::optional<double> time;
  /// The stamp names no year, so `time` is within one.
  bool yearless = false;
  /// The kernel's own stamp.
  std::optional<double> uptime;
  /// Of /dev/kmsg.
  std::optional<std::uint64_t> sequence;
  /// A program wrote it, and not the kernel.
  bool foreign = false;
};

/// Without a terminal's colours, or a mail's quote marks and no-break spaces. The result may lie in `room`.
std::string_view plain_line(std::string_view text, std::string& room);

Line parse_line(std::string_view text);

/// The host that syslog, the journal or a parallel shell names for a line of the kernel's; else empty. It is
/// quick enough for every line.
std::string_view host_of(std::string_view text);

/// It has the form of a line from the kernel, or starts like one from a driver that matters here.
bool is_kernel_line(std::string_view text);
/// That, or the form of a line of syslog.
bool is_log_line(std::string_view text);

}  // namespace fleetpeak::logs
