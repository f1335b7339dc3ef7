#include "common/environment.h"

#include <unistd.h>

#include <string_view>

namespace fleetpeak {

const std::map<std::string, std::string>& environment() {
  static const auto variables = [] {
    std::map<std::string, std::string> copy;
    for (char** entry = environ; *entry != nullptr; ++entry) {
      const std::string_view text = *entry;
      const std::size_t equals = text.find('=');
      if (equals != std::string_view::npos) copy.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
    return copy;
  }();
  return variables;
}

std::optional<std::string> variable(const std::string& name) {
  const auto found = environment().find(name);
  return found != environment().end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace fleetpeak
