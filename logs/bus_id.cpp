#include "logs/bus_id.h"

#include <fmt/format.h>
#include <re2/re2.h>

namespace fleetpeak::logs {

std::string bus_id_in(std::string_view text) {
  static const RE2 address(
      R"((?:^|[^[:xdigit:]])([[:xdigit:]]{4,8}):([[:xdigit:]]{2}):([[:xdigit:]]{2})(?:\.([0-7]))?(?:$|\W))",
      RE2::Latin1);
  unsigned domain = 0;
  unsigned bus = 0;
  unsigned device = 0;
  std::string function;
  if (!RE2::PartialMatch({text.data(), text.size()}, address, RE2::Hex(&domain), RE2::Hex(&bus),
                         RE2::Hex(&device), &function))
    return {};
  return fmt::format("{:04x}:{:02x}:{:02x}.{}", domain, bus, device, function.empty() ? "0" : function);
}

}  // namespace fleetpeak::logs
