#include "job/job.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <cstring>
#include <iostream>
#include <set>
#include <thread>

#include "common/environment.h"
#include "common/input.h"
#include "common/interrupt.h"
#include "coordinator/client/fleet_destination.h"
#include "coordinator/job/database_destination.h"
#include "coordinator/job/server.h"
#include "coordinator/judge/judge.h"
#include "coordinator/report/terminal.h"
#include "job/progress.h"
#include "job/run_plan.h"
#include "worker/child/process.h"
#include "worker/job/worker.h"
#include "worker/node/identity.h"
#include "worker/node/sysfs.h"
#include "worker/simulator/simulated_network.h"

namespace fleetpeak::job {
namespace {

using Inventory = std::shared_future<worker::FirstLook>;

// Asking the driver takes about as long as starting MPI, so the two overlap.
Inventory start_inventory(const RunOptions& options) {
  if (!options.fleet_path.empty()) return {};
  return std::async(std::launch::async, worker::take_first_look, patience_seconds(options),
                    may_load(options));
}

template <typename Condition>
bool wait_until(Clock::time_point deadline, Condition met) {
  while (!met()) {
    if (Clock::now() >= deadline || interrupt_signal() != 0) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

// The other ranks have had the signal too, and are sending the windows of their soaks. mpirun kills all of
// them a second after it.
void await_last_words(coordinator::Session& session) {
  const Clock::time_point deadline = in_seconds(0.3);
  for (auto now = session.progress();
       (now.tests_done < now.tests_assigned || now.awaits_trials) && Clock::now() < deadline;
       now = session.progress()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

// Only the cards are simulated where there is a network to measure, and the file asks nothing of it.
bool has_real_network(const worker::Fleet& fleet, const std::vector<worker::Seat>& seats) {
  std::set<std::string_view> stacks;
  for (const worker::Seat& seat : seats) stacks.insert(seat.network_stack);
  return stacks.size() == seats.size() && seats.size() == fleet.hosts.size() &&
         !worker::has_network_fault(fleet);
}

/// Stands in for a report that could not be made.
pb::Report own_failure_report(pb::Run run, const std::exception& error) {
  pb::Report report;
  report.set_schema(report_schema);
  run.set_cut_short("fleetpeak itself failed: " + one_line(error.what()));
  *report.mutable_run() = std::move(run);
  coordinator::settle_verdicts(report);
  report.mutable_findings(0)->set_action(
      "This says nothing against the nodes. 'fleetpeak report' judges what had been stored by then.");
  return report;
}

/// Runs a coordinator in this process, with this process as its rank 0, and gives the judged report.
/// `rendezvous` brings in the other ranks, if there are any.
pb::Report coordinate(const RunOptions& options, RunPlan plan, const coordinator::Standards& standards,
                      coordinator::Destination& destination, const Inventory& inventory, int ranks,
                      worker::Rendezvous* rendezvous) {
  // Before any waiting, so that `report` after an abort never gives the run before this one.
  destination.begin_run(plan.setup.run);
  std::vector<worker::Seat> seats{{worker::node_name(), true}};
  if (rendezvous != nullptr) {
    if (auto all = rendezvous->await_seats(plan.setup.started + duration_of(start_seconds(options)))) {
      seats = *std::move(all);
    } else {
      plan.setup.run.set_cut_short(
          fmt::format("not all of the {} ranks had started after {:.0f} s, so rank 0 went on alone", ranks,
                      seconds_since(plan.setup.started)));
      rendezvous = nullptr;
    }
  }
  for (int rank = 0; rank < std::ssize(seats); ++rank) {
    if (plan.setup.run.ranks_share_card())
      seats[rank].host = worker::name_of_sharing_rank(seats[rank].host, rank);
    plan.setup.hosts_by_rank.push_back(plan.fleet ? worker::hosts_of_rank(*plan.fleet, rank, ranks)
                                                  : std::vector{seats[rank].host});
  }
  if (plan.fleet) {
    plan.setup.expected_hosts.insert(plan.setup.expected_hosts.end(), plan.fleet->host_names.begin(),
                                     plan.fleet->host_names.end());
    plan.setup.plan.mutable_simulation()->set_real_network(has_real_network(*plan.fleet, seats));
  }
  const bool needs_mpi = has_kind(plan.setup.run.tests(), TestKind::exchange);

  const pb::Run run = plan.setup.run;
  const Clock::time_point deadline = plan.setup.deadline;
  const double allowed_seconds = plan.setup.run.time_limit_seconds();
  coordinator::Session session(std::move(plan.setup), standards, destination);
  const bool one_host = std::ranges::all_of(seats, &worker::Seat::beside_rank_0);
  const coordinator::JobServer server(session, one_host ? coordinator::JobServer::Reach::loopback
                                                        : coordinator::JobServer::Reach::all_interfaces);
  if (rendezvous != nullptr)
    rendezvous->invite(server.token(), server.port(), needs_mpi ? allowed_seconds : 0);
  std::string cut_short;
  {
    const ProgressDisplay progress(session);
    const worker::Invitation own{server.token(), {fmt::format("127.0.0.1:{}", server.port())}};
    if (const auto client = worker::JobClient::connect(own, 0, deadline))
      worker::work(*client, inventory, options.worker, ranks, rendezvous);
    if (rendezvous != nullptr) rendezvous->release();
    if (!wait_until(deadline, [&] { return session.is_over(); })) {
      const int signal = interrupt_signal();
      if (signal != 0) {
        await_last_words(session);
        session.note_interrupt();
      }
      cut_short = signal != 0 ? fmt::format("it was stopped by signal {} ({})", signal, strsignal(signal))
                              : fmt::format("its time limit of {:g} s ran out", allowed_seconds);
    }
  }
  try {
    return session.finish(cut_short);
  } catch (const std::exception& error) {
    // Whatever its type, since the flags and files have long been accepted.
    return own_failure_report(run, error);
  }
}

std::unique_ptr<coordinator::Destination> open_destination(const RunOptions& options, const Site& site,
                                                           const coordinator::SiteFiles& files,
                                                           const coordinator::Standards& standards,
                                                           Clock::time_point deadline) {
  const double wait_seconds = patience_seconds(options) / 2;
  std::optional<coordinator::FleetClient> remote = site.connect();
  if (!remote)
    return std::make_unique<coordinator::DatabaseDestination>(site.database, wait_seconds, files, standards);
  const coordinator::FleetDestination::Settings settings{site.database + ".spool", files, wait_seconds,
                                                         deadline};
  return std::make_unique<coordinator::FleetDestination>(*std::move(remote), settings, standards);
}

int lead(const RunOptions& options, const Site& site, const worker::Launch& launch,
         Clock::time_point started) {
  site.check_output();
  const coordinator::SiteFiles files = site.read_files();
  const coordinator::Standards standards = site.standards(files);
  RunPlan plan = plan_run(options, files, started, launch.ranks);
  const auto destination = open_destination(options, site, files, standards, plan.setup.deadline);
  const pb::Run run = plan.setup.run;
  Inventory inventory;
  std::optional<worker::Rendezvous> rendezvous;
  // Static, so that it is never taken apart: for a large fleet that would hold the exit up by seconds.
  static pb::Report report;
  try {
    inventory = start_inventory(options);
    if (launch.ranks > 1) rendezvous.emplace(launch);
    report = coordinate(options, std::move(plan), standards, *destination, inventory, launch.ranks,
                        rendezvous ? &*rendezvous : nullptr);
  } catch (const InputError&) {
    throw;
  } catch (const std::exception& error) {
    report = own_failure_report(run, error);
  }
  try {
    site.show(report);
  } catch (const std::exception& error) {
    spdlog::error("The run is incomplete: fleetpeak itself failed to write its report: {}", error.what());
    report.set_verdict(std::max(report.verdict(), pb::UNTESTED));
  }
  const int status = coordinator::exit_status(report.verdict());
  // Any other status ends the job whatever MPI is doing.
  if (rendezvous && status == 0) rendezvous->await_end(in_seconds(patience_seconds(options)));
  return status;
}

// The fleet's report will call this node missing. Its own verdict at least reaches the job's log.
void judge_alone(const RunOptions& options, const Site& site, const worker::Launch& launch,
                 const worker::Invitation& invitation, const Inventory& inventory,
                 Clock::time_point started) {
  spdlog::error("rank {} on {} cannot reach the coordinator at {}", launch.rank, worker::node_name(),
                fmt::join(invitation.addresses, " or "));
  if (!options.fleet_path.empty()) return;
  RunOptions alone = options;
  alone.expected_hosts.reset();
  alone.topology_path.clear();
  const coordinator::SiteFiles files = site.read_files();
  const coordinator::Standards standards = site.standards(files);
  coordinator::DatabaseDestination database(":memory:", 0, files, standards);
  const pb::Report report =
      coordinate(alone, plan_run(alone, files, started, 1), standards, database, inventory, 1, nullptr);
  spdlog::warn("{}, judged by itself and not stored: {}", worker::node_name(),
               pb::Verdict_Name(report.verdict()));
  coordinator::Page page(std::cerr, false);
  coordinator::write_attention(page, report, false);
}

void follow(const RunOptions& options, const Site& site, const worker::Launch& launch,
            Clock::time_point started) {
  const Inventory inventory = start_inventory(options);
  worker::Rendezvous rendezvous(launch);
  // An exit before MPI has finalised would end the job under rank 0, so this rank outwaits it.
  const Clock::time_point last_moment =
      started +
      duration_of(options.timeout_seconds.value_or(3 * start_seconds(options)) + patience_seconds(options));
  const std::optional<worker::Invitation> invitation = rendezvous.await_invitation(last_moment);
  try {
    if (!invitation) {
      // Rank 0 reports it.
    } else if (const auto client = worker::JobClient::connect(*invitation, launch.rank,
                                                              in_seconds(patience_seconds(options) / 2))) {
      worker::work(*client, inventory, options.worker, launch.ranks, &rendezvous);
    } else if (interrupt_signal() == 0) {
      judge_alone(options, site, launch, *invitation, inventory, started);
    }
  } catch (const std::exception& error) {
    spdlog::error("rank {} on {}: {}", launch.rank, worker::node_name(), error.what());
  }
  rendezvous.release();
  rendezvous.await_end(last_moment + duration_of(invitation ? invitation->hold_seconds : 0));
  // mpirun kills every rank as soon as one has gone, and rank 0 still has its report to print.
  if (interrupt_signal() != 0) std::this_thread::sleep_for(std::chrono::seconds(1));
}

}  // namespace

int run_job(const RunOptions& options, const Site& site) {
  const Clock::time_point started = Clock::now();
  const worker::Launch launch = worker::detect_launch();
  catch_interrupts();
  // Open MPI binds a node's one rank to one core, which the coordinator and all children would share.
  if (launch.launched) worker::run_on({});
  int status = 0;
  if (launch.rank == 0) {
    status = lead(options, site, launch, started);
  } else {
    follow(options, site, launch, started);
  }
  worker::reap_children();
  return status;
}

}  // namespace fleetpeak::job
