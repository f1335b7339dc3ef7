#include "coordinator/rpc/access.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <unistd.h>

#include <charconv>
#include <system_error>
#include <vector>

#include "common/input.h"

namespace fleetpeak::coordinator {
namespace {

// In a time that does not tell how much of a guess was right.
bool bears(std::string_view authorization, const std::string& token) {
  const std::string secret = "Bearer " + token;
  unsigned difference = authorization.size() == secret.size() && !token.empty() ? 0 : 1;
  for (std::size_t i = 0; i < std::min(authorization.size(), secret.size()); ++i)
    difference |= authorization[i] ^ secret[i];
  return difference == 0;
}

}  // namespace

Address Address::parse(const std::string& text, const std::string& flag) {
  const std::size_t colon = text.rfind(':');
  Address address{text.substr(0, colon), -1};
  const bool bracketed = address.host.starts_with('[') && address.host.ends_with(']');
  if (bracketed) address.host = address.host.substr(1, address.host.size() - 2);
  const auto [end, error] = std::from_chars(text.data() + colon + 1, text.data() + text.size(), address.port);
  if (colon == std::string::npos || error != std::errc() || end != text.data() + text.size() ||
      address.port < 0 || address.port > 65535 || address.host.empty() ||
      address.host.find_first_of(bracketed ? "/ " : ":/ ") != std::string::npos) {
    throw InputError(
        fmt::format("{} {}: it must be HOST:PORT, such as head1:7420 or [::1]:7420", flag, text));
  }
  return address;
}

std::string Address::text() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

bool Address::is_loopback() const {
  in_addr ipv4{};
  constexpr unsigned loopback_net = 127;
  return host == "localhost" || host == "::1" ||
         (inet_pton(AF_INET, host.c_str(), &ipv4) == 1 && ntohl(ipv4.s_addr) >> 24 == loopback_net);
}

bool Access::admits(std::string_view authorization) const {
  return token.empty() || bears(authorization, token) || bears(authorization, operator_token);
}

bool Access::admits_operator(std::string_view authorization) const {
  return operator_token.empty() ? admits(authorization) : bears(authorization, operator_token);
}

std::string random_hex(std::size_t bytes) {
  std::vector<unsigned char> random(bytes);
  if (getentropy(random.data(), bytes) != 0)
    throw std::system_error(errno, std::generic_category(), "getentropy");
  return fmt::format("{:02x}", fmt::join(random, ""));
}

}  // namespace fleetpeak::coordinator
