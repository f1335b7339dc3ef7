#pragma once

#include <array>
#include <chrono>
#include <ctime>
#include <optional>
#include <string>

namespace fleetpeak {

using Clock = std::chrono::steady_clock;

inline Clock::duration duration_of(double seconds) {
  return std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}
inline Clock::time_point in_seconds(double seconds) { return Clock::now() + duration_of(seconds); }
inline double seconds_until(Clock::time_point time) {
  return std::chrono::duration<double>(time - Clock::now()).count();
}
inline double seconds_since(Clock::time_point time) { return -seconds_until(time); }

inline double unix_seconds() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

inline constexpr double seconds_per_day = 86400;

/// As 2026-01-31T12:00:00Z.
inline std::string utc_text(double unix_time) {
  const auto whole = static_cast<std::time_t>(unix_time);
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", gmtime_r(&whole, &parts))};
}
inline std::optional<double> parse_utc(const std::string& text) {
  std::tm parts{};
  if (strptime(text.c_str(), "%FT%TZ", &parts) == nullptr) return std::nullopt;
  return static_cast<double>(timegm(&parts));
}

}  // namespace fleetpeak
