// Reading /sys and /proc, where any file may be absent.
#pragma once

#include <filesystem>
#include <fstream>
#include <optional>
#include <set>
#include <string>

#include "common/environment.h"
#include "common/input.h"

namespace fleetpeak::worker {

/// The folder that holds sys, proc and dev.
inline std::filesystem::path system_root() {
  const std::string root = variable("FLEETPEAK_ROOT").value_or("");
  return root.empty() ? "/" : root;
}

inline std::string first_line(const std::filesystem::path& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return std::string(trimmed(line));
}

template <typename T>
std::optional<T> first_value(const std::filesystem::path& path) {
  T value{};
  std::ifstream file(path);
  return file >> value ? std::optional(value) : std::nullopt;
}

/// What follows the colon on the first line that starts with this label.
inline std::optional<std::string> labelled_value(const std::filesystem::path& path, std::string_view label) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(label)) return std::string(trimmed(line.substr(line.find(':') + 1)));
  }
  return std::nullopt;
}

inline bool is_there(const std::filesystem::path& path) {
  std::error_code absent;
  return std::filesystem::exists(path, absent);
}

inline std::set<std::filesystem::path> entries_of(const std::filesystem::path& folder) {
  std::error_code absent;
  return {std::filesystem::directory_iterator(folder, absent), std::filesystem::directory_iterator()};
}

inline constexpr const char* pci_devices = "sys/bus/pci/devices";

}  // namespace fleetpeak::worker
