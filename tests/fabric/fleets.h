// Simulated machines with rails, and ways into what the tests on NCCL report of them.
#pragma once

#include "common/hostlist.h"
#include "tests/cli/fleet_coordinator.h"

namespace fleetpeak::testing {

inline std::string b200s(const std::string& hosts, const std::string& more = "") {
  return nodes(hosts, 8, "ports = 8\n" + more, "NVIDIA B200");
}

inline std::string nvl72s(const std::string& hosts) {
  return nodes(hosts, 4, "ports = 4\nnvlink_domain = 18", "NVIDIA GB200");
}

/// A topology.conf for n0001 and so on.
inline std::string leaves_of(int count, int nodes_each) {
  std::string text;
  for (int leaf = 0; leaf < count; ++leaf) {
    text += fmt::format("SwitchName=leaf{} Nodes=n[{:04}-{:04}]\n", leaf + 1, leaf * nodes_each + 1,
                        (leaf + 1) * nodes_each);
  }
  return text + fmt::format("SwitchName=spine Switches=leaf[1-{}]\n", count);
}

/// "n3 fail slow_network mlx5_2:1", of nodes and of groups, but not what a member has from its group.
inline std::vector<std::string> accusations(const Json& report) {
  std::vector<std::string> found;
  const auto add = [&](const std::string& whom, const Json& finding) {
    const std::string port = finding.value("port", "");
    if (finding["severity"] == "note") return;
    found.push_back(fmt::format("{} {} {}{}", whom, finding["severity"].get<std::string>(),
                                finding["code"].get<std::string>(),
                                port.empty() || port.find(',') != std::string::npos ? "" : " " + port));
  };
  for (const Json& finding : report.at("findings")) add(finding.value("group", "run"), finding);
  for (const Json& node : report.at("nodes")) {
    for (const Json& finding : node.at("findings")) {
      if (finding.value("group", "").empty()) add(node["host"], finding);
    }
  }
  return found;
}

/// Null if it has none.
inline Json nccl_result(const Json& report, int node, const std::string& test) {
  for (const Json& result : report.at("nodes").at(node).value("results", Json::array())) {
    if (result["test"] == test) return result;
  }
  return nullptr;
}

inline unsigned nccl_rounds(const Json& report) {
  std::map<std::string, unsigned> most;
  for (const Json& node : report.at("nodes")) {
    for (const Json& result : node.value("results", Json::array())) {
      unsigned& rounds = most[result["test"]];
      for (const Json& trial : result.value("trials", Json::array()))
        rounds = std::max(rounds, trial["round"].get<unsigned>());
      for (const Json& lane : result.value("lanes", Json::array())) {
        for (const Json& exchange : lane.value("network", Json::object()).value("exchanges", Json::array()))
          rounds = std::max(rounds, exchange["round"].get<unsigned>());
      }
    }
  }
  unsigned sum = 0;
  for (const auto& [test, rounds] : most) sum += rounds;
  return sum;
}

/// Of all findings of the run and of its nodes.
inline std::string all_messages(const Json& report) {
  std::string text;
  const auto add = [&](const Json& owner) {
    for (const Json& finding : owner.at("findings"))
      text += fmt::format("{} {}\n", finding.value("message", ""), finding.value("action", ""));
  };
  add(report);
  for (const Json& node : report.at("nodes")) add(node);
  return text;
}

class Fabrics : public WithCoordinator {
 protected:
  /// With no history.
  Json fabric(const std::string& fleet, const std::string& flags = "") {
    const Outcome outcome = simulate(fleet, "--suite fabric --db :memory: " + flags);
    EXPECT_NE(outcome.status, 2) << outcome.err;
    status = outcome.status;
    return outcome.json();
  }
  /// After a change to what was measured, by jq's filter, that the simulator has no fault for.
  Json rejudged(const Json& report, const std::string& filter) {
    write("measured.json", report.dump());
    write("filter.jq", filter);
    const Outcome outcome =
        run("jq -f filter.jq measured.json > changed.json; fleetpeak judge changed.json --format json");
    EXPECT_NE(outcome.status, 2) << outcome.err;
    return outcome.json();
  }
  int status = 0;
};

}  // namespace fleetpeak::testing
