// A fleet of simulated nodes that inspect every five minutes, and a kernel log of 1 GiB. Prints Markdown, and
// exits with 1 if a target is missed.
#include <atomic>
#include <fstream>
#include <thread>

#include "bench/fleet_bench.h"

namespace fleetpeak {
namespace {

constexpr int nodes = 2000;
constexpr int period_seconds = 300;

class InspectBench : FleetBench {
 public:
  bool run_all() {
    fmt::print("| Simulated | Measured | Target |\n|---|--:|--:|\n");
    // First, since a child's peak memory starts from this process's.
    measure_log();
    measure_fleet();
    return met_;
  }

 private:
  // One line in a thousand is an Xid, of a program's own making, so that the node passes.
  void measure_log() {
    std::ofstream log(sandbox_.path("kern.log"));
    for (std::size_t line = 0; log.tellp() < 1 << 30; ++line) {
      log << fmt::format("Jul 14 09:00:00 gpu003 kernel: [{}.{:06}] ", line / 1000, line % 1000)
          << (line % 1000 == 0 ? fmt::format("NVRM: Xid (PCI:0000:1{}:00): 13, pid={}, Graphics Exception\n",
                                             line / 1000 % 8, line)
                               : fmt::format("docker0: port 2(veth{:x}) entered forwarding state\n", line));
    }
    log.close();
    const Cost cost = await(sandbox_.start("exec fleetpeak judge kern.log"));
    row("`judge` of a kernel log of 1 GiB", cost.seconds, "s");
    row("Its peak memory", cost.gib * 1024, "MiB", 100);
    sandbox_.run("rm kern.log");
  }

  // What moves on a sound node under a job.
  static void pass_a_period(pb::Update& node, int round) {
    for (pb::InspectionPart& told : *node.mutable_inspections()) {
      pb::Inspection& inspection = *told.mutable_inspection();
      inspection.set_time(inspection.time() + period_seconds);
      inspection.set_uptime_seconds(inspection.uptime_seconds() + period_seconds);
      for (pb::CardState& card : *inspection.mutable_cards()) {
        card.set_busy(true);
        card.set_temp_c(55 + round % 7);
        card.mutable_counters()->set_energy_j(card.counters().energy_j() + 200'000);
        card.mutable_counters()->set_power_cap_us(card.counters().power_cap_us() + 100'000'000);
      }
    }
  }

  /// Each node has a run and a connection of its own, and they come as fast as they are answered.
  double inspect_all(pb::Delivery& fleet, int round) {
    constexpr int at_once = 16;
    const Clock::time_point started = Clock::now();
    std::atomic<int> next = 0, passed = 0;
    std::vector<std::jthread> threads;
    threads.reserve(at_once);
    for (int i = 0; i < at_once; ++i) {
      threads.emplace_back([&] {
        for (int node = 0; (node = next++) < fleet.updates_size();) {
          pass_a_period(*fleet.mutable_updates(node), round);
          std::latch connected(1);
          if (report_alone(fleet.run(), fleet.updates(node), std::to_string(round), connected) == pb::PASS)
            ++passed;
        }
      });
    }
    threads.clear();
    met_ &= passed == nodes;
    return seconds_since(started);
  }

  double bytes_of_a_node() {
    const std::string used = sandbox_
                                 .run(
                                     "sqlite3 fleet.db 'SELECT (page_count - freelist_count) * page_size "
                                     "FROM pragma_page_count, pragma_freelist_count, pragma_page_size'")
                                 .out;
    return std::stod(used) / nodes;
  }

  void measure_fleet() {
    constexpr int rounds = 6;
    node_keys_ = "ports = 8";
    pb::Delivery fleet = simulated_run(nodes, "--suite inspect");
    start_coordinator("fleet.db");
    sweep(nodes, "--coordinator " + address_);
    stop_coordinator();
    const double at_first = bytes_of_a_node();
    start_coordinator("fleet.db");
    // The first and the latest of unchanged inspections are kept.
    for (int round = -2; round < 0; ++round) inspect_all(fleet, round);
    stop_coordinator();
    const double settled = bytes_of_a_node();
    start_coordinator("fleet.db");
    double slowest = 0;
    for (int round = 0; round < rounds; ++round) slowest = std::max(slowest, inspect_all(fleet, round));
    const Cost cost = stop_coordinator();
    row(fmt::format("The slowest of {} rounds of {} nodes", rounds, nodes), slowest, "s",
        period_seconds / 3.0);
    row("The coordinator's processor time for a round", cost.processor_seconds / rounds, "s");
    row("Its peak memory", cost.gib * 1024, "MiB");
    row("Stored for an inspection that is kept", (settled - at_first) / 2e3, "kB");
    row("Stored for a node and day while nothing changes",
        (bytes_of_a_node() - settled) / rounds * 86'400 / period_seconds / 1e3, "kB");
  }
};

}  // namespace
}  // namespace fleetpeak

// NOLINTNEXTLINE(bugprone-exception-escape): it may abort
int main() { return fleetpeak::InspectBench().run_all() ? 0 : 1; }
