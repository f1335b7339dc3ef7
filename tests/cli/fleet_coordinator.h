#pragma once

#include <csignal>

#include "tests/cli/reports.h"

namespace fleetpeak::testing {

/// Tests with a fleet coordinator on loopback.
class WithCoordinator : public Program {
 protected:
  /// On the port that it had before, if it had one.
  void start_coordinator(const std::string& flags = "") {
    coordinator = start(fmt::format(
        "exec fleetpeak coordinator --db fleet.db --listen {} --http 127.0.0.1:0 {}", address, flags));
    ASSERT_TRUE(eventually([&] { return log().find("listening on") != std::string::npos; })) << log();
    const auto after = [&](const std::string& words) {
      const std::string text = log();
      const std::size_t at = text.find(words) + words.size();
      return text.substr(at, text.find('\n', at) - at);
    };
    address = after("listening on ");
    http = after("HTTP on ");
  }
  void stop_coordinator(int signal = SIGKILL) {
    kill(coordinator.pid, signal);
    finish(coordinator);
  }
  std::string log() const { return read(coordinator.name + ".err"); }
  Outcome sweep(const std::string& fleet, const std::string& flags = "", const std::string& launcher = "") {
    return simulate(fleet, "--coordinator " + address + " " + flags, launcher);
  }
  Outcome ask(const std::string& command) {
    return run("fleetpeak " + command + " --coordinator " + address);
  }
  Json view() { return ask("report --format json").json(); }

  Process coordinator;
  std::string address = "127.0.0.1:0";
  std::string http;
};

}  // namespace fleetpeak::testing
