// Who may talk to a coordinator.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace fleetpeak::coordinator {

struct Address {
  /// Without brackets.
  std::string host;
  int port = 0;

  /// HOST:PORT, with an IPv6 host in brackets. Throws InputError, naming `flag`.
  static Address parse(const std::string& text, const std::string& flag);
  std::string text() const;
  /// By its spelling alone: what another name resolves to can change.
  bool is_loopback() const;
};

/// One side's secrets. The files are PEM.
struct Access {
  std::string token;
  std::string certificate_path, key_path;
  /// Who must have signed the other side's certificate.
  std::string authority_path;
  bool insecure = false;
  /// A coordinator's second token, which also admits to what changes the defects.
  std::string operator_token;

  /// For the value of an authorization header. With no token, anything will do.
  bool admits(std::string_view authorization) const;
  bool admits_operator(std::string_view authorization) const;
};

/// From the kernel's generator, as twice as many hex digits.
std::string random_hex(std::size_t bytes);

}  // namespace fleetpeak::coordinator
