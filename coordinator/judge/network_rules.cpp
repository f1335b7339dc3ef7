#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "common/input.h"
#include "coordinator/judge/fabric.h"
#include "coordinator/judge/rules.h"
#include "coordinator/words.h"

namespace fleetpeak::coordinator {
namespace {

constexpr const char* check_cable =
    "Check this node's cable, transceiver and switch port, and its adapter's PCIe link and firmware.";
constexpr const char* add_nodes =
    "Run --only network again together with more nodes that are known to be good.";

pb::Finding network_finding(pb::Code code, pb::Verdict severity, const std::string& message,
                            const std::string& action) {
  return make_finding(code, severity, message, action, {test_of_kind(TestKind::exchange)});
}

template <typename Numbers>
std::string hosts_of(const Fabric& fabric, const Numbers& numbers) {
  std::vector<std::string> hosts;
  hosts.reserve(numbers.size());
  for (const std::size_t number : numbers) hosts.push_back(fabric.stations()[number].node->host());
  return listed(hosts);
}

std::string ends_of(const Fabric& fabric, const Pair& pair) {
  return hosts_of(fabric, std::array{pair.first, pair.second});
}

/// Makes it a finding about the path between the two, which only another exchange between them can close.
void blame_path(const Fabric& fabric, const Pair& pair, pb::Finding& finding, double gb_per_s = 0) {
  finding.set_group("the path between " + ends_of(fabric, pair));
  const double least = std::min(fabric.group(fabric.stations()[pair.first]).bar,
                                fabric.group(fabric.stations()[pair.second]).bar);
  pb::Target& target = add_target(finding, reading_of(finding.tests(0), gb_per_s), pb::Target::VALUE, least);
  if (gb_per_s == 0) target.clear_found();
  for (const std::size_t end : {pair.first, pair.second})
    finding.add_hosts(fabric.stations()[end].node->host());
  *target.mutable_between() = finding.hosts();
}

std::set<std::size_t> witnesses_against(const Fabric& fabric, const Station& station) {
  std::set<std::size_t> witnesses;
  for (const Encounter& encounter : station.encounters) {
    if (encounter.send > 0 && fabric.vouches(fabric.stations()[encounter.partner], station))
      witnesses.insert(encounter.partner);
  }
  return witnesses;
}

std::optional<pb::Finding> check_outage(const Fabric& fabric, const Station& station) {
  const std::vector<Encounter> breaks = station.open_breaks();
  if (breaks.empty()) return std::nullopt;
  const std::string what = fmt::format("From round {} on, its exchanges broke off: {}.", breaks.front().round,
                                       *breaks.front().trouble);
  if (const std::set<std::size_t> witnesses = fabric.witnesses_of_outage(station); !witnesses.empty()) {
    pb::Finding finding =
        network_finding(pb::SLOW_NETWORK, pb::FAIL,
                        fmt::format("Its link is down. {} {} then worked with other nodes{}.", what,
                                    hosts_of(fabric, witnesses),
                                    breaks.back().silent ? ", and nothing more was heard from this one" : ""),
                        "Check that the node is up, and then its cable, transceiver and switch port.");
    finding.set_loss(1);
    finding.mutable_must_reach()->set_gb_per_s(fabric.group(station).bar);
    return finding;
  }
  return network_finding(pb::INCOMPLETE, pb::UNTESTED,
                         fmt::format("{} Nothing shows whether this node or {} is at fault.", what,
                                     fabric.stations()[breaks.front().partner].node->host()),
                         std::string("Check that both are up, and that no firewall stops MPI. ") + add_nodes);
}

std::optional<pb::Finding> check_reach(const Fabric& fabric, const Station& station) {
  if (station.speed() == 0) {
    return network_finding(pb::INCOMPLETE, pb::UNTESTED,
                           "network gave no result: it had no exchange with another machine.", add_nodes);
  }
  const pb::Network& network = station.node->network();
  const bool one_machine = std::ranges::all_of(station.encounters, [&](const Encounter& encounter) {
    return fabric.stations()[encounter.partner].node->network().machine() == network.machine();
  });
  if (!one_machine || network.transport() != "unknown") return std::nullopt;
  return network_finding(pb::INCOMPLETE, pb::UNTESTED,
                         "Its partners in network were on its own machine, and no port carried the traffic.",
                         "Start the ranks on different nodes, with mpirun --map-by node.");
}

std::optional<pb::Finding> check_bandwidth(const Fabric& fabric, const Station& station) {
  if (!fabric.is_slow(station)) return std::nullopt;
  const StationGroup& group = fabric.group(station);
  const Limits& limits = group.limits;
  const std::set<std::size_t> witnesses = witnesses_against(fabric, station);
  const bool below_floor = station.speed() < limits.floor_gb_per_s;
  const double loss = 1 - station.speed() / std::max(group.norm, limits.floor_gb_per_s);
  std::vector<std::string> gaps;
  if (station.speed() < group.norm * (1 - limits.warn)) {
    gaps.push_back(fmt::format("{} behind the {} of {}", percent(1 - station.speed() / group.norm),
                               figure(group.norm), group.split ? "the fastest like nodes" : "like nodes"));
  }
  if (below_floor) gaps.push_back(fmt::format("below the policy's floor of {:g}", limits.floor_gb_per_s));
  std::string message = fmt::format("In its best of {}, it sends {} and receives {} GB/s: {}. ",
                                    counted(station.encounters.size(), "exchange"), figure(station.send),
                                    figure(station.receive), joined(gaps, ", and "));
  if (witnesses.empty()) {
    message += "None of its partners did better with others, so it may not be the end that is at fault.";
  } else {
    message += fmt::format("It was slow with {}, which did well with others.", hosts_of(fabric, witnesses));
    const std::string& transport = station.node->network().transport();
    const std::string& theirs = fabric.stations()[*witnesses.begin()].node->network().transport();
    if (transport != theirs)
      message += fmt::format(" Its transport was {}, and theirs {}.", transport, theirs);
  }
  const pb::Verdict at_worst = witnesses.empty() || group.split ? pb::WARN : pb::FAIL;
  pb::Finding finding = network_finding(
      pb::SLOW_NETWORK, below_floor ? pb::FAIL : std::min(by_size(loss, 0, limits.fail), at_worst), message,
      witnesses.empty() ? std::string("Check the switches and MPI's choice of transport. ") + add_nodes
                        : check_cable);
  finding.set_loss(loss);
  finding.mutable_must_reach()->set_gb_per_s(group.bar);
  return finding;
}

std::optional<pb::Finding> check_latency(const Fabric& fabric, const Station& station) {
  const std::set<std::size_t> witnesses = witnesses_against(fabric, station);
  if (!fabric.is_laggard(station) || witnesses.empty()) return std::nullopt;
  const StationGroup& group = fabric.group(station);
  pb::Finding finding = network_finding(
      pb::SLOW_NETWORK,
      by_size(station.latency_us / group.norm_latency_us, group.limits.latency_warn,
              group.limits.latency_fail),
      fmt::format(
          "Its least latency is {} µs against {} on like nodes, also with {}, which did well with others.",
          figure(station.latency_us), figure(group.norm_latency_us), hosts_of(fabric, witnesses)),
      "Check the node's other load and processor power settings, and which switch it is cabled to.");
  add_target(finding, reading_of(finding.tests(0), station.latency_us, "us"), pb::Target::LATENCY,
             group.norm_latency_us * group.limits.latency_warn);
  return finding;
}

void check_payload(const Fabric& fabric, const std::vector<pb::Node*>& nodes, pb::Report& report) {
  for (const auto& [culprit, partners] : fabric.corrupters()) {
    *nodes[culprit]->add_findings() = network_finding(
        pb::WRONG_RESULT, pb::FAIL,
        fmt::format("Data arrived damaged in its exchanges with {}.", hosts_of(fabric, partners)),
        "Drain the node. Test its host memory, and replace its network adapter: what it sends cannot be "
        "trusted.");
  }
  for (const Pair& pair : fabric.damaged_pairs()) {
    const std::string what = fmt::format("Data arrived damaged between {}", ends_of(fabric, pair));
    blame_path(fabric, pair,
               *report.add_findings() =
                   network_finding(pb::WRONG_RESULT, pb::FAIL, what + ".",
                                   "Run --only network --all-pairs to find the node or the switch."));
    for (const std::size_t end : {pair.first, pair.second}) {
      *nodes[end]->add_findings() = network_finding(
          pb::INCOMPLETE, pb::UNTESTED, what + ", and nothing shows which is at fault.", add_nodes);
    }
  }
}

void check_paths(const Fabric& fabric, const std::vector<pb::Node*>& nodes, pb::Report& report) {
  constexpr const char* check_switches =
      "Both ends do well with other nodes. Check the switches and cables between them, and the routing.";
  std::size_t crowded = 0;
  for (const Path& path : fabric.doubtful_paths()) {
    const std::string ends = ends_of(fabric, path.ends);
    if (path.breaks > 0) {
      const bool dead = path.broken && path.tried_again;
      *report.add_findings() =
          network_finding(pb::SLOW_NETWORK,
                          dead          ? pb::FAIL
                          : path.broken ? pb::UNTESTED
                                        : pb::WARN,
                          fmt::format("The path between {} gave no answer, and {}.", ends,
                                      dead          ? "none when it was tried again"
                                      : path.broken ? "there was no round left to try it again"
                                                    : "worked when it was tried again"),
                          check_switches);
    } else if (path.tried_again) {
      const Station& end = fabric.stations()[path.ends.first];
      pb::Finding& finding = *report.add_findings() = network_finding(
          pb::SLOW_NETWORK, pb::WARN,
          fmt::format(
              "The path between {} carries {} GB/s, also when the fabric is quiet; {} reaches {} elsewhere.",
              ends, figure(*path.slow), end.node->host(), figure(end.speed())),
          check_switches);
      finding.set_loss(1 - *path.slow / end.speed());
    } else {
      ++crowded;
      continue;
    }
    // The metrics of nodes and a CSV file have no place for a finding of the run.
    pb::Finding note = *report.findings().rbegin();
    blame_path(fabric, path.ends, *report.mutable_findings()->rbegin(), path.slow.value_or(0));
    note.set_severity(pb::NOTE);
    for (const std::size_t end : {path.ends.first, path.ends.second}) *nodes[end]->add_findings() = note;
  }
  if (crowded == 0) return;
  *report.add_findings() = network_finding(
      pb::SLOW_NETWORK, pb::NOTE,
      fmt::format("{} of good nodes were slow while all pairs ran at once, and were not measured again.",
                  counted(crowded, "pair")),
      "Nothing, if the fabric is oversubscribed by design.");
}

void show_figures(const Station& station, const StationGroup& group, pb::Network& network) {
  network.set_send_gb_per_s(station.send);
  network.set_receive_gb_per_s(station.receive);
  network.set_latency_us(station.latency_us);
  // Two nodes are each other's only partner, and say nothing of what either could do.
  if (group.norm == 0 || group.members.size() < 3) return;
  network.set_peer_gb_per_s(group.norm);
  network.set_peer_latency_us(group.norm_latency_us);
}

}  // namespace

void check_network(pb::Report& report, const Standards& standards) {
  const pb::Run& run = report.run();
  // One node has nobody to meet, as one card has in p2p.
  if (!has_kind(run.tests(), TestKind::exchange) || !run.imported_from().empty() ||
      (report.nodes_size() == 1 && tests_cards(run.tests()))) {
    return;
  }
  const Fabric fabric(report, standards);
  std::unordered_map<const pb::Node*, pb::Node*> writable;
  for (pb::Node& node : *report.mutable_nodes()) writable.emplace(&node, &node);
  std::vector<pb::Node*> nodes;
  for (const Station& station : fabric.stations()) {
    pb::Node& node = *nodes.emplace_back(writable.at(station.node));
    if (station.speed() > 0) show_figures(station, fabric.group(station), *node.mutable_network());
    // The first that has something to say is the root cause.
    for (const auto rule : {check_outage, check_reach, check_bandwidth, check_latency}) {
      if (std::optional<pb::Finding> finding = rule(fabric, station)) {
        *node.add_findings() = *std::move(finding);
        break;
      }
    }
  }
  for (const StationGroup& group : fabric.groups()) {
    std::vector<pb::Node*> like;
    like.reserve(group.members.size());
    for (const std::size_t member : group.members) like.push_back(nodes[member]);
    if (group.alike) check_ports(like, group.limits);
  }
  for (const Station& station : fabric.stations())
    check_rdma(*writable.at(station.node), fabric.group(station).limits);
  check_payload(fabric, nodes, report);
  check_paths(fabric, nodes, report);
}

}  // namespace fleetpeak::coordinator
