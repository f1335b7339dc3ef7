#include "coordinator/actions/actions.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <sstream>

#include "common/input.h"
#include "coordinator/actions/command.h"
#include "coordinator/report/json.h"
#include "coordinator/words.h"

namespace fleetpeak::coordinator {
namespace {

constexpr double seconds_between_tries = 30;

std::string drain_reason(const pb::Node& node) {
  std::vector<std::string> causes;
  const auto add = [&](const auto& findings, const std::string& where) {
    for (const pb::Finding& finding : findings) {
      const std::string code = name_of(finding.code());
      const bool counts =
          node.verdict() == pb::FAIL ? finding.severity() == pb::FAIL : finding.code() == pb::DRIVER_ERROR;
      if (counts && std::ranges::count(causes, code) == 0) causes.push_back(code + where);
    }
  };
  add(node.findings(), "");
  for (const pb::Gpu& gpu : node.gpus()) add(gpu.findings(), fmt::format(" on GPU {}", gpu.index()));
  return causes.empty() ? "" : std::string(our_mark) + listed(causes);
}

void announce(const ActionSettings& settings, const FleetHost& host, pb::Node node) {
  if (settings.dry_run) {
    spdlog::info("dry run, would run: {}, since {} is now {}", joined(settings.on_change, " "),
                 printable(host.host), name_of(host.verdict));
    return;
  }
  pb::VerdictChange change;
  change.set_schema(report_schema);
  change.set_host(host.host);
  change.set_simulated(host.simulated);
  change.set_previous(host.done.verdict);
  change.set_verdict(host.verdict);
  // Without staleness, which is no news from the node.
  (*change.mutable_node() = std::move(node)).set_verdict(host.verdict);
  std::ostringstream json;
  write_json(json, change);
  if (const std::string failure = run_command(settings.on_change, json.str()).failure; !failure.empty())
    spdlog::warn("{} failed for {}: {}", settings.on_change.front(), printable(host.host),
                 printable(failure));
}

}  // namespace

Actions::Actions(FleetCoordinator& fleet, ActionSettings settings)
    : fleet_(fleet), settings_(std::move(settings)) {
  const auto add = [&](std::unique_ptr<Scheduler> scheduler) {
    lanes_.emplace_back().name = scheduler ? scheduler->name() : "on-change";
    lanes_.back().scheduler = std::move(scheduler);
  };
  if (settings_.slurm_drain) add(make_slurm(settings_.dry_run));
  if (settings_.kubernetes_cordon) add(make_kubernetes(settings_.kubernetes, settings_.dry_run));
  if (settings_.drain_driver_errors && lanes_.empty())
    throw InputError("--drain-driver-errors: it needs --slurm-drain or --kubernetes-cordon");
  if (!settings_.on_change.empty()) add(nullptr);
}

std::vector<Actions::Chore> Actions::chores() {
  std::vector<Chore> chores;
  for (Lane& lane : lanes_)
    chores.emplace_back([this, &lane](const std::function<bool()>& stop) { catch_up(lane, stop); });
  return chores;
}

void Actions::mark_handled(Lane& lane, const FleetHost& host) {
  if (!settings_.dry_run) return fleet_.mark_handled(lane.name, host);
  lane.rehearsed[host.host] = host.done;
}

void Actions::catch_up(Lane& lane, const std::function<bool()>& stop) {
  const std::int64_t revision = fleet_.revision();
  if (revision == lane.revision && lane.retry_at.empty()) return;
  std::vector<FleetHost> hosts = fleet_.fleet_hosts(lane.name);
  std::erase_if(hosts, [&](const FleetHost& host) { return host.simulated != settings_.act_on_simulated; });
  for (FleetHost& host : hosts) {
    if (lane.rehearsed.contains(host.host)) host.done = lane.rehearsed.at(host.host);
  }
  lane.scheduler ? settle_nodes(lane, std::move(hosts), stop)
                 : announce_changes(lane, std::move(hosts), stop);
  lane.revision = revision;
}

void Actions::announce_changes(Lane& lane, std::vector<FleetHost> hosts, const std::function<bool()>& stop) {
  for (FleetHost& host : hosts) {
    if (stop() || host.done.verdict == host.verdict) continue;
    if (std::optional<pb::Node> node = fleet_.fleet_node(host)) announce(settings_, host, *std::move(node));
    host.done.verdict = host.verdict;
    mark_handled(lane, host);
  }
}

bool Actions::is_out(const FleetHost& host) const {
  return host.verdict == pb::FAIL || (settings_.drain_driver_errors && host.cuda_down);
}

Settled Actions::settle_node(Scheduler& scheduler, FleetHost& host, bool may_drain) {
  // As it is now, which may be later than `host`.
  const std::optional<pb::Node> node = fleet_.fleet_node(host);
  if (!node) return Settled::later;
  std::vector<std::string> names{node->host()};
  names.insert(names.end(), node->other_names().begin(), node->other_names().end());
  if (is_out(host)) {
    const std::string reason = drain_reason(*node);
    return reason.empty() ? Settled::later : scheduler.hold(names, reason, may_drain);
  }
  // A node whose other tests have gone stale has not shown that it is fit.
  if (node->verdict() > pb::WARN) return Settled::later;
  const Settled settled = scheduler.release(names);
  if (settled == Settled::yes) host.done.released = host.changes;
  return settled;
}

void Actions::settle_nodes(Lane& lane, std::vector<FleetHost> hosts, const std::function<bool()>& stop) {
  // So many at once are more likely a wrong table, a driver update or the room than so many bad nodes.
  const auto failing = std::ranges::count_if(hosts, [&](const FleetHost& host) { return is_out(host); });
  const bool too_many = failing > 1 && static_cast<double>(failing) >
                                           settings_.max_drain_share * static_cast<double>(hosts.size());
  if (halted_.exchange(too_many) != too_many) {
    spdlog::warn("{} of {} nodes fail, so draining {}", failing, hosts.size(),
                 too_many ? "has stopped; see --max-drain-share" : "goes on");
  }
  if (std::exchange(lane.was_halted, too_many) != too_many) lane.retry_at.clear();
  // A node that is not held, and has not been, is no business of the scheduler's.
  std::erase_if(hosts, [&](const FleetHost& host) {
    return host.done.handled == host.changes ||
           (!is_out(host) && (host.verdict > pb::WARN || host.out_at <= host.done.released));
  });
  std::stable_partition(hosts.begin(), hosts.end(), [&](const FleetHost& host) { return is_out(host); });
  const std::map<std::string, Clock::time_point> waiting = std::exchange(lane.retry_at, {});
  for (FleetHost& host : hosts) {
    const auto retry = waiting.find(host.host);
    if (stop()) return;
    if (retry != waiting.end() && Clock::now() < retry->second && host.done.verdict == host.verdict) {
      lane.retry_at.insert(*retry);
      continue;
    }
    if (settle_node(*lane.scheduler, host, !too_many) == Settled::no) {
      lane.retry_at[host.host] = in_seconds(seconds_between_tries);
    } else {
      host.done.handled = host.changes;
    }
    host.done.verdict = host.verdict;
    mark_handled(lane, host);
  }
}

}  // namespace fleetpeak::coordinator
