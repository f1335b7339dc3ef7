#include "worker/child/trial_rank.h"

#include <unistd.h>

#include <thread>

#include "catalog/collectives.h"
#include "common/environment.h"
#include "common/input.h"
#include "kernels/links/collective_timing.h"
#include "kernels/runtime/checksum.h"
#include "worker/child/process.h"
#include "worker/gpu/cuda_errors.h"
#include "worker/node/sysfs.h"
#include "worker/simulator/simulated_collectives.h"

namespace fleetpeak::worker {
namespace {

constexpr double pulse_seconds = 0.1;
// Sockets on one host move about 1 GB/s.
constexpr double largest_shared_message_bytes = 32 << 20;
// NCCL's ranks meet in a ring.
constexpr double joining_seconds_per_rank = 0.02;

void begin_step(const std::string& name, double seconds, const std::string& mismatch = "") {
  pb::Event event;
  event.mutable_step()->set_name(name);
  event.mutable_step()->set_seconds(seconds);
  event.mutable_step()->set_mismatch(mismatch);
  send_event(event);
}

void send_address(const std::string& address) {
  pb::Event event;
  event.set_address(address);
  send_event(event);
}

void send_trial(const pb::Trial& trial) {
  pb::Event event;
  *event.mutable_trial() = trial;
  send_event(event);
}

// When one rank stops, all of them stick. This tells the one that stopped from those that wait for it.
[[noreturn]] void pulse_for_ever() {
  pb::Event pulse;
  pulse.set_opened(true);
  while (true) {
    send_event(pulse);
    std::this_thread::sleep_for(duration_of(pulse_seconds));
  }
}

kernels::TimingRequest timing_of(const pb::Job& job, const kernels::CollectiveFigures& figures) {
  const pb::TrialOrder& order = job.seat().order();
  kernels::TimingRequest request{.ranks = static_cast<int>(order.ranks()),
                                 .largest_bytes = job.plan().ranks_share_card() ? largest_shared_message_bytes
                                                  : order.pair()                ? largest_pair_message_bytes
                                                                                : largest_message_bytes,
                                 .seconds = order.seconds(),
                                 .begin_step = [&figures](Operation operation, double seconds) {
                                   begin_step(name_of_operation(operation), seconds, figures.mismatch);
                                 }};
  // Unlike a send, a broadcast gets as many channels as it takes to fill the link.
  if (order.pair()) request.operations = {{Operation::broadcast, 0}, {Operation::broadcast, 1}};
  if (order.pair()) return request;
  for (const Operation operation : operations_among(among_of(order.test())))
    request.operations.push_back({operation});
  return request;
}

void add_figures(const kernels::CollectiveFigures& figures, pb::Trial& trial) {
  for (const kernels::OperationFigures& timed : figures.operations) {
    pb::Collective& collective = *trial.add_collectives();
    collective.set_name(name_of_operation(timed.operation));
    collective.set_bytes(timed.points.back().bytes);
    collective.set_bus_gb_per_s(timed.points.back().bus_gb_per_s);
    collective.set_latency_us(timed.latency_us);
    *collective.mutable_windows() = {timed.windows.begin(), timed.windows.end()};
    for (const auto& [bytes, speed] : timed.points) {
      pb::Collective::Point& point = *collective.add_points();
      point.set_bytes(bytes);
      point.set_bus_gb_per_s(speed);
    }
  }
}

// Nothing is taken apart after an error, since freeing memory beside a stuck kernel never returns.
[[noreturn]] void play_real_rank(const pb::Job& job) {
  const pb::Job::Seat& seat = job.seat();
  const bool flip_bit = variable("FLEETPEAK_FLIP_BIT_ON_SM").has_value();
  std::optional<kernels::Nccl> nccl;
  std::unique_ptr<kernels::Communicator> communicator;
  kernels::CollectiveFigures figures;
  pb::Trial trial;
  try {
    run_on(nearby_processors(seat.card().pci_bus_id()));
    nccl.emplace(job.nccl());
    const std::string address = seat.rank() == 0 ? nccl->new_address() : seat.address();
    if (seat.rank() == 0) send_address(address);
    communicator =
        kernels::open_communicator(*nccl, {.ordinal = static_cast<int>(seat.ordinal()),
                                           .rank = static_cast<int>(seat.rank()),
                                           .ranks = static_cast<int>(seat.order().ranks()),
                                           .address = address,
                                           .seed = kernels::mix(job.plan().seed() + seat.order().round()),
                                           .flip_bit = flip_bit});
    // The others start only once they have the address, and have the patience to open their cards.
    begin_step("NCCL's start",
               job.plan().patience_seconds() / 5 + joining_seconds_per_rank * seat.order().ranks());
    communicator->join();
    kernels::time_collectives(*communicator, timing_of(job, figures), figures);
    add_figures(figures, trial);
  } catch (const kernels::CudaError& error) {
    const CardError of_card = card_error(error, communicator != nullptr);
    trial.set_trouble(one_line(of_card.what()));
    // A peer that has gone can make a sound card's kernel or NVLink report a fault. The pairs sort that out.
    if (of_card.cause != pb::Skip::DIED)
      trial.set_blame(of_card.by_hardware ? pb::Trial::CARD : pb::Trial::PROCESS);
  } catch (const kernels::NcclError& error) {
    trial.set_trouble(one_line(error.what()));
    if (!communicator || error.refused) trial.set_blame(pb::Trial::PROCESS);
  }
  if (figures.checked) trial.set_verified(figures.mismatch.empty());
  trial.set_mismatch(figures.mismatch);
  if (flip_bit && !figures.mismatch.empty())
    trial.mutable_mismatch()->append(" (FLEETPEAK_FLIP_BIT_ON_SM is set)");
  send_trial(trial);
  if (trial.trouble().empty()) communicator->leave();
  _exit(0);
}

[[noreturn]] void play_simulated_rank(const pb::Job& job) {
  const pb::Job::Seat& seat = job.seat();
  if (seat.rank() == 0) send_address("simulated");
  const SimulatedTrial simulated(parse_fleet(job.plan()), seat.order(), job.plan().simulation().noise_seed());
  const pb::Trial trial = simulated.seen_by(seat.host(), seat.rank());
  begin_step("the trial", 0, trial.mismatch());
  while (simulated.hangs()) pause();
  send_trial(trial);
  _exit(0);
}

}  // namespace

void ask_nccl(const pb::Job& job) {
  pb::Event event;
  pb::NcclSetup& setup = *event.mutable_found()->mutable_nccl();
  try {
    const kernels::Nccl nccl(job.nccl());
    setup.set_version(nccl.version());
    setup.set_library(one_line(nccl.file()));
  } catch (const kernels::NcclError& error) {
    setup.set_lack(one_line(error.what()));
  }
  send_event(event);
}

void play_rank(const pb::Job& job) {
  std::thread(pulse_for_ever).detach();
  job.plan().has_simulation() ? play_simulated_rank(job) : play_real_rank(job);
}

}  // namespace fleetpeak::worker
