#include "worker/inspect/node_reading.h"

#include <algorithm>

#include "common/interrupt.h"
#include "common/programs.h"
#include "worker/child/process.h"
#include "worker/node/host_state.h"
#include "worker/node/identity.h"

namespace fleetpeak::worker {
namespace {

// It asks every node of the domain, and one that is down does not answer.
constexpr double imex_seconds = 0.5;

/// Empty if it has finished, and else why not.
std::string gather(pb::Job::Kind kind, Clock::time_point deadline, pb::Inspection& inspection) try {
  pb::Job job;
  job.set_kind(kind);
  Child child(job, "");
  while (Clock::now() < deadline && interrupt_signal() == 0) {
    Child::wait_for_any({&child}, deadline);
    for (pb::Event& event : child.read()) {
      if (event.finished()) return {};
      for (const pb::Unread& unread : event.inspected().unread())
        add_unread(inspection, unread.what(), unread.reason());
      event.mutable_inspected()->clear_unread();
      inspection.MergeFrom(event.inspected());
    }
    if (child.ended()) return "the process that read them " + child.fate().text + child.last_words();
  }
  return interrupt_signal() != 0 ? "the run was interrupted" : "a driver gave no answer in time";
} catch (const std::runtime_error& error) {
  return one_line(error.what());
}

void add_imex(pb::Inspection& inspection) {
  const std::optional<bool> running = is_running("nvidia-imex", system_root());
  if (!running) return add_unread(inspection, "IMEX", processes_hidden);
  pb::HostState& host = *inspection.mutable_host();
  host.set_imex(*running ? "running" : "not running");
  if (!*running) return;
  const std::string said = lowercase(
      run_programs({{"nvidia-imex-ctl", "-N"}}, imex_seconds, "", OnInterrupt::kill).front().output);
  for (const char* state : {"up", "degraded", "down"}) {
    if (said.find(std::string("domain state: ") + state) != std::string::npos) return host.set_imex(state);
  }
  add_unread(inspection, "the IMEX domain", "nvidia-imex-ctl did not give its state");
}

}  // namespace

pb::Inspection read_node(pb::Job::Kind kind, Clock::time_point deadline) {
  pb::Inspection inspection;
  if (const std::string trouble = gather(kind, deadline, inspection); !trouble.empty())
    add_unread(inspection,
               kind == pb::Job::INSPECT ? "some cards or ports" : "some cards or ports after the load",
               trouble);
  std::ranges::sort(*inspection.mutable_cards(), {}, &pb::CardState::pci_bus_id);
  inspection.set_boot_id(one_line(machine_identity()));
  if (const auto seconds = first_value<double>(system_root() / "proc/uptime"))
    inspection.set_uptime_seconds(*seconds);
  inspection.set_time(unix_seconds());
  const auto spans_nodes = [](const pb::CardState& card) { return !card.fabric().cluster().empty(); };
  if (inspection.has_host() && std::ranges::any_of(inspection.cards(), spans_nodes)) add_imex(inspection);
  return inspection;
}

}  // namespace fleetpeak::worker
