#include "coordinator/fleet/actions.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <sstream>

#include "common/input.h"
#include "coordinator/fleet/command.h"
#include "coordinator/report/hosts.h"
#include "coordinator/report/json.h"
#include "coordinator/words.h"

namespace fleetpeak::coordinator {
namespace {

constexpr std::string_view our_mark = "fleetpeak: ";
constexpr double slurm_retry_seconds = 30;

std::string drain_reason(const pb::Node& node) {
  std::vector<std::string> causes;
  const auto add = [&](const auto& findings, const std::string& where) {
    for (const pb::Finding& finding : findings) {
      const std::string code = name_of(finding.code());
      if (finding.severity() == pb::FAIL && std::ranges::count(causes, code) == 0)
        causes.push_back(code + where);
    }
  };
  add(node.findings(), "");
  for (const pb::Gpu& gpu : node.gpus()) add(gpu.findings(), fmt::format(" on GPU {}", gpu.index()));
  return std::string(our_mark) + listed(causes);
}

struct SlurmNode {
  bool drained = false;
  /// Down or failing, which Slurm's RESUME would also undo.
  bool out = false;
  std::string reason;
};

std::optional<SlurmNode> parse_slurm_node(const std::string& shown, const std::string& host) {
  const std::vector<std::string> lines = split(shown, '\n');
  const auto starts = [](const std::string& line) { return line.starts_with("NodeName="); };
  // A name can also be a node set's, which shows as other nodes.
  if (lines.empty() || std::ranges::count_if(lines, starts) != 1 ||
      split(lines[0], ' ')[0] != "NodeName=" + host)
    return std::nullopt;
  SlurmNode node;
  for (const std::string& line : lines) {
    if (line.starts_with("State=")) {
      const std::string state = split(line, ' ')[0];
      node.drained = state.find("DRAIN") != std::string::npos;
      node.out = state.starts_with("State=DOWN") || state.find("FAIL") != std::string::npos;
    }
    // Slurm adds " [user@time]".
    if (line.starts_with("Reason=") && node.reason.empty())
      node.reason = line.substr(0, line.rfind(" [")).substr(std::string_view("Reason=").size());
  }
  return node;
}

}  // namespace

bool Actions::settle_with_slurm(const pb::Node& node, bool may_drain) const {
  const std::string& host = node.host();
  const bool failing = node.verdict() == pb::FAIL;
  if (node.verdict() == pb::UNTESTED) return true;
  if (failing && !may_drain) return false;
  const CommandResult shown =
      names_one_node(host) ? run_command({"scontrol", "show", "node", host}) : CommandResult();
  const std::optional<SlurmNode> slurm = parse_slurm_node(shown.output, host);
  if (!slurm) {
    const bool unknown = shown.failure.empty() || shown.output.find("not found") != std::string::npos;
    spdlog::warn("{}: {}", printable(host),
                 unknown ? "Slurm has no node of that name" : "scontrol: " + printable(shown.failure));
    return unknown;
  }
  const bool ours = slurm->reason.starts_with(our_mark);
  if (!ours && (slurm->drained || slurm->out || !slurm->reason.empty())) {
    if (failing)
      spdlog::info("{} fails, and is left alone: Slurm has the reason '{}'", host, printable(slurm->reason));
    return true;
  }
  std::vector<std::string> update{"scontrol", "update", "NodeName=" + host,
                                  failing ? "State=DRAIN" : "State=RESUME"};
  if (failing) update.push_back("Reason=" + drain_reason(node));
  if (failing ? slurm->drained && slurm->reason == drain_reason(node) : !ours || slurm->out) return true;
  const std::string failure = settings_.dry_run ? "" : run_command(update).failure;
  spdlog::info("{}{}{}", settings_.dry_run ? "dry run, would run: " : "", joined(update, " "),
               failure.empty() ? "" : " failed: " + printable(failure));
  return failure.empty();
}

void Actions::announce(const FleetHost& host, const pb::Node& node) const {
  pb::VerdictChange change;
  change.set_schema(report_schema);
  change.set_host(host.host);
  change.set_simulated(host.simulated);
  change.set_previous(host.announced);
  change.set_verdict(host.verdict);
  *change.mutable_node() = node;
  if (settings_.dry_run) {
    spdlog::info("dry run, would run: {}, since {} is now {}", joined(settings_.on_change, " "),
                 printable(host.host), name_of(host.verdict));
    return;
  }
  std::ostringstream json;
  write_json(json, change);
  if (const std::string failure = run_command(settings_.on_change, json.str()).failure; !failure.empty()) {
    spdlog::warn("{} failed for {}: {}", settings_.on_change.front(), printable(host.host),
                 printable(failure));
  }
}

void Actions::mark_handled(const FleetHost& host) {
  if (settings_.dry_run) {
    rehearsed_[{host.simulated, host.host}] = host;
  } else {
    fleet_.mark_handled(host);
  }
}

void Actions::catch_up(const std::function<bool()>& stop) {
  if (!settings_.slurm_drain && settings_.on_change.empty()) return;
  std::vector<FleetHost> hosts = fleet_.fleet_hosts();
  std::erase_if(hosts, [&](const FleetHost& host) { return host.simulated != settings_.act_on_simulated; });
  // So many at once are more likely a wrong table, a driver update or the room than so many bad nodes.
  const auto failing = std::ranges::count(hosts, pb::FAIL, &FleetHost::verdict);
  const bool too_many =
      settings_.slurm_drain && failing > 1 &&
      static_cast<double>(failing) > settings_.max_drain_share * static_cast<double>(hosts.size());
  if (halted_.exchange(too_many) != too_many) {
    retry_at_.clear();
    spdlog::warn("{} of {} nodes fail, so draining {}", failing, hosts.size(),
                 too_many ? "has stopped; see --max-drain-share" : "goes on");
  }

  for (FleetHost& host : hosts) {
    const std::pair key(host.simulated, host.host);
    if (const auto seen = rehearsed_.find(key); seen != rehearsed_.end()) {
      host.announced = seen->second.announced;
      host.handled = seen->second.handled;
    }
    const bool to_announce = host.announced != host.verdict;
    if (stop() || host.handled == host.changes ||
        (!to_announce && retry_at_.contains(key) && Clock::now() < retry_at_.at(key)))
      continue;
    std::optional<pb::Node> node = fleet_.fleet_node(host);
    if (!node) continue;
    // Without staleness, which is no news from the node.
    node->set_verdict(host.verdict);
    if (to_announce && !settings_.on_change.empty()) announce(host, *node);
    host.announced = host.verdict;
    retry_at_.erase(key);
    if (!settings_.slurm_drain || settle_with_slurm(*node, !too_many)) {
      host.handled = host.changes;
    } else {
      retry_at_[key] = in_seconds(slurm_retry_seconds);
    }
    mark_handled(host);
  }
}

}  // namespace fleetpeak::coordinator
