#include "worker/job/nccl_setup.h"

#include <fmt/format.h>

#include "catalog/device.h"
#include "catalog/pcie.h"
#include "common/interrupt.h"
#include "worker/child/process.h"
#include "worker/fabric/rails.h"
#include "worker/node/files.h"
#include "worker/simulator/simulated_collectives.h"
#include "worker/simulator/simulated_inspection.h"

namespace fleetpeak::worker {
namespace {

constexpr std::size_t most_settings = 64;

pb::NcclSetup probe_library(const std::string& library, Clock::time_point deadline) {
  pb::NcclSetup setup;
  pb::Job job;
  job.set_kind(pb::Job::ASK_NCCL);
  job.set_nccl(library);
  Child child(job, "");
  while (Clock::now() < deadline && interrupt_signal() == 0 && !child.ended()) {
    Child::wait_for_any({&child}, deadline);
    if (const std::vector<pb::Event> events = child.read(); !events.empty()) return events[0].found().nccl();
  }
  setup.set_lack(child.ended() ? "the process that loaded it " + child.fate().text + child.last_words()
                               : "it did not load in time");
  return setup;
}

void add_nccl_cards(const pb::Node& node, const pb::Inspection& inspection, pb::NcclSetup& setup) {
  for (const pb::Gpu& gpu : node.gpus()) {
    if (is_slice(gpu.uuid())) continue;
    // One card that is not to be had would make the node unlike its peers, and may be serving a job.
    if (!is_usable(gpu)) {
      setup.set_obstacle(
          fmt::format("GPU {} {}", gpu.index(), gpu.has_obstacle() ? "cannot be used" : "is in use"));
    }
    pb::NcclCard& card = *setup.add_cards();
    card.set_card(gpu.index());
    card.set_uuid(gpu.uuid());
    card.set_pci_bus_id(gpu.pci_bus_id());
    if (!gpu.c2c() && gpu.has_max_pcie_generation() && gpu.has_max_pcie_width())
      card.set_pcie_gb_per_s(pcie_gb_per_s(gpu.max_pcie_generation(), gpu.max_pcie_width()));
    const auto state = std::ranges::find(inspection.cards(), gpu.pci_bus_id(), &pb::CardState::pci_bus_id);
    if (state != inspection.cards().end() && !state->fabric().cluster().empty())
      card.set_clique(fmt::format("{}.{}", state->fabric().cluster(), state->fabric().clique()));
  }
  // A card that drives a screen beside those that compute.
  const auto memory_mib = [&](const pb::NcclCard& card) {
    return std::ranges::find(node.gpus(), card.uuid(), &pb::Gpu::uuid)->memory_mib();
  };
  unsigned most_mib = 0;
  for (const pb::NcclCard& card : setup.cards()) most_mib = std::max(most_mib, memory_mib(card));
  erase_where(*setup.mutable_cards(),
              [&](const pb::NcclCard& card) { return 3 * memory_mib(card) < most_mib; });
  if (!node.driver_error().empty() || node.gpus().empty()) setup.set_obstacle("CUDA would not start");
}

}  // namespace

pb::NcclSetup real_nccl_setup(const FirstLook& look, const pb::Plan& plan, const std::string& library) {
  pb::NcclSetup setup = probe_library(library, in_seconds(plan.patience_seconds() / 2));
  const Settings settings = nccl_settings(environment(), system_root());
  for (const auto& [name, value] : settings) {
    if (std::cmp_less(setup.settings_size(), most_settings))
      setup.add_settings(one_line(fmt::format("{}={}", name, value).substr(0, 300)));
  }
  add_nccl_cards(look.node, look.inspection, setup);
  if (plan.ranks_share_card() || std::ranges::count(setup.settings(), "NCCL_MNNVL_ENABLE=0") > 0) {
    for (pb::NcclCard& card : *setup.mutable_cards()) card.clear_clique();
  }
  if (plan.ranks_share_card()) {
    if (!setup.cards().empty()) setup.mutable_cards()->DeleteSubrange(1, setup.cards_size() - 1);
  } else if (is_there(system_root() / "dev/infiniband")) {
    // Without it, a container sees ports that it cannot use, which is no fault of theirs.
    match_rails(look.inspection, settings, system_root(), setup);
  }
  return setup;
}

pb::NcclSetup simulated_nccl_setup(const Fleet& fleet, const pb::Node& node) {
  pb::NcclSetup setup;
  add_nccl_cards(node, simulated_inspection(fleet, node.host()), setup);
  add_simulated_rails(fleet, node.host(), setup);
  return setup;
}

}  // namespace fleetpeak::worker
