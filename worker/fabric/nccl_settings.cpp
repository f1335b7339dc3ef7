#include "worker/fabric/nccl_settings.h"

#include <algorithm>
#include <fstream>

#include "common/input.h"

namespace fleetpeak::worker {
namespace {

std::string setting_of(const Settings& settings, const std::string& name) {
  return settings.contains(name) ? settings.at(name) : "";
}

}  // namespace

Settings nccl_settings(const Settings& environment, const std::filesystem::path& root) {
  Settings settings = environment;
  const std::string named_file = setting_of(environment, "NCCL_CONF_FILE");
  for (const std::string& path :
       {named_file.empty() ? setting_of(environment, "HOME") + "/.nccl.conf" : named_file,
        (root / "etc/nccl.conf").string()}) {
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);) {
      if (const std::size_t sign = line.find('='); sign != std::string::npos)
        settings.try_emplace(line.substr(0, sign), trimmed(line.substr(sign + 1)));
    }
  }
  std::erase_if(settings, [](const auto& setting) { return !setting.first.starts_with("NCCL_"); });
  return settings;
}

bool may_use_port(const Settings& settings, const std::string& port) {
  if (std::atoi(setting_of(settings, "NCCL_IB_DISABLE").c_str()) != 0 ||
      lowercase(setting_of(settings, "NCCL_NET")) == "socket")
    return false;
  std::string list = setting_of(settings, "NCCL_IB_HCA");
  const bool excludes = list.starts_with('^');
  if (excludes) list.erase(0, 1);
  const bool exact = list.starts_with('=');
  if (exact) list.erase(0, 1);
  const std::string adapter = port.substr(0, port.find(':'));
  // "name", "name:port", or from NCCL 2.30 on, "name:port:rail:plane" with any number left empty.
  const auto names_it = [&](const std::string& entry) {
    const std::string name = entry.substr(0, entry.find(':'));
    const int number = std::atoi(entry.c_str() + std::min(entry.size(), name.size() + 1));
    return (exact ? adapter == name : adapter.starts_with(name)) &&
           (number <= 0 || port.ends_with(":" + std::to_string(number)));
  };
  return (list.empty() || std::ranges::any_of(split(list, ','), names_it)) != excludes;
}

}  // namespace fleetpeak::worker
