#include "worker/job/worker.h"

#include <spdlog/spdlog.h>

#include "catalog/planned.h"
#include "common/environment.h"
#include "common/input.h"
#include "common/interrupt.h"
#include "worker/job/rounds.h"
#include "worker/job/stages.h"
#include "worker/simulator/simulated_node.h"

namespace fleetpeak::worker {
namespace {

void take_part(const JobClient& client, const std::shared_future<pb::Node>& inventory, int ranks,
               Rendezvous* mpi) {
  const pb::Plan& plan = client.plan();
  UpdateSender sender(client);
  std::optional<Fleet> fleet;
  Stages stages(client, sender, fleet);
  std::vector<std::string> hosts;
  const auto announce = [&](pb::Node node) {
    hosts.push_back(node.host());
    stages.note_cards(node);
    // Cards that no test is for get no verdict, and need no driver.
    if (!tests_cards(plan.tests())) {
      node.set_gpu_model(gpu_model_of(node));
      for (const pb::Gpu& gpu : node.gpus()) node.add_gpu_uuids(gpu.uuid());
      node.clear_gpus();
      node.clear_driver_error();
    }
    sender.add(std::move(node));
  };
  if (plan.has_simulation()) {
    fleet = parse_fleet(plan);
    const std::string visible_devices = variable("CUDA_VISIBLE_DEVICES").value_or("");
    for (const std::string& host : hosts_of_rank(*fleet, client.rank(), ranks)) {
      if (auto node = simulated_inventory(*fleet, host, visible_devices)) announce(*std::move(node));
    }
  } else {
    announce(inventory.get());
  }

  for (unsigned attempt = 1;; ++attempt) {
    sender.flush();
    const std::optional<pb::Work> assigned = client.await_work(attempt);
    if (!assigned) break;
    stages.measure(*assigned, attempt);
  }
  if (has_rounds(plan.tests())) play_rounds(client, sender, stages, mpi, fleet);
  // The job may go on without this rank, whose partners would take its silence for a dead link.
  if (interrupt_signal() != 0 && client.rank() != 0 && has_kind(plan.tests(), TestKind::exchange)) {
    for (const std::string& host : hosts) sender.add(left_unfinished(host, "the run was interrupted"));
  }
}

}  // namespace

void work(const JobClient& client, const std::shared_future<pb::Node>& inventory, int ranks,
          Rendezvous* mpi) {
  try {
    take_part(client, inventory, ranks, mpi);
  } catch (const std::exception& error) {
    spdlog::error("rank {} has failed: {}", client.rank(), error.what());
    pb::Update last;
    last.set_failure(one_line(error.what()));
    client.submit(std::move(last));
  }
}

}  // namespace fleetpeak::worker
