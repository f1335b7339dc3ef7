// The test `screen` in plans and results, and its seeds as text.
#pragma once

#include <fmt/format.h>

#include <charconv>
#include <cstdint>

#include "catalog/tests.h"
#include "proto/messages.h"

namespace fleetpeak {

inline const std::string& screen_test() {
  static const std::string& name = test_of_kind(TestKind::screen);
  return name;
}
inline bool is_screen(const std::string& test) { return test == screen_test(); }

/// It ran one launch over and over, and so stands for no screen.
inline bool is_replay(const pb::Result& result) { return result.screening().has_replay(); }

inline std::string seed_text(std::uint64_t seed) { return fmt::format("{:016x}", seed); }

/// From 1 to 16 hexadecimal digits, with or without "0x".
inline std::optional<std::uint64_t> parse_seed(std::string_view text) {
  if (text.starts_with("0x") || text.starts_with("0X")) text.remove_prefix(2);
  std::uint64_t seed = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seed, 16);
  if (error != std::errc() || end != text.data() + text.size() || text.size() > 16) return std::nullopt;
  return seed;
}

}  // namespace fleetpeak
