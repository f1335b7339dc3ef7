// The flags with which a coordinator and its clients know each other.
#include <fmt/format.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/options.h"
#include "common/environment.h"
#include "common/input.h"

namespace fleetpeak::cli {
namespace {

/// From the file, or else from the environment.
std::string read_token(const std::string& path) {
  std::string token(trimmed(path.empty() ? variable("FLEETPEAK_TOKEN").value_or("") : read_text(path)));
  const bool one_word = std::ranges::all_of(token, [](unsigned char c) { return c > ' ' && c < 0x7f; });
  constexpr std::size_t longest_token = 1024;
  if (!one_word || token.size() > longest_token || (token.empty() && !path.empty())) {
    throw InputError(
        fmt::format("{}: a token is one word of up to {} ASCII characters; 'openssl rand -hex 32' makes one",
                    path.empty() ? "FLEETPEAK_TOKEN" : path, longest_token));
  }
  return token;
}

}  // namespace

void AccessOptions::add_to(CLI::App& command, bool serving) {
  const auto add = [&](const char* flag, std::string& path, const char* help) {
    return command.add_option(flag, path, help)->type_name("FILE")->group("Access");
  };
  add("--token-file", token_path, "Holds the shared token [$FLEETPEAK_TOKEN]");
  if (serving)
    add("--operator-token-file", operator_token_path,
        "Holds a second token, which clear, note, waive, accept and expect need");
  CLI::Option* certificate =
      add("--tls-cert", given.certificate_path,
          serving ? "The coordinator's certificate" : "This client's certificate, if one is required");
  add("--tls-key", given.key_path, "That certificate's key")->needs(certificate);
  certificate->needs("--tls-key");
  CLI::Option* authority = add("--tls-ca", given.authority_path,
                               serving ? "Require client certificates that this one has signed"
                                       : "Use TLS, and trust what this certificate has signed");
  if (serving) authority->needs(certificate);
  command
      .add_flag("--insecure", given.insecure,
                serving ? "Listen beyond loopback without a token and TLS" : "Use plain text beyond loopback")
      ->group("Access");
}

coordinator::Access AccessOptions::read() const {
  coordinator::Access access = given;
  access.token = read_token(token_path);
  if (operator_token_path.empty()) return access;
  access.operator_token = read_token(operator_token_path);
  if (access.operator_token == access.token)
    throw InputError(operator_token_path +
                     ": the operator's token must differ from the one that the nodes have");
  return access;
}

void RemoteOptions::add_to(CLI::App& command, const std::string& help) {
  command.add_option("--coordinator", address, help)->type_name("HOST:PORT");
  access.add_to(command, false);
}

std::optional<coordinator::FleetClient> RemoteOptions::connect() const {
  if (!address) return std::nullopt;
  return coordinator::FleetClient(coordinator::Address::parse(*address, "--coordinator"), access.read());
}

}  // namespace fleetpeak::cli
