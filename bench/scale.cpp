// The coordinator at fleet size, through real gRPC and SQLite, on simulated cards. Prints Markdown, and
// exits with 1 if a target is missed.
#include <atomic>
#include <thread>

#include "bench/fleet_bench.h"
#include "common/statistics.h"

namespace fleetpeak {
namespace {

class ScaleBench : FleetBench {
 public:
  bool run_all() {
    fmt::print("| Simulated H100s, suite `quick` | Measured | Target |\n|---|--:|--:|\n");
    measure_one_job();
    measure_many_workers();
    measure_long_history();
    return met_;
  }

 private:
  void measure_one_job() {
    const Cost small = sweep(1250, "--db small.db");
    const Cost large = sweep(12'500, "--db large.db");
    row("100,000 cards in one job: simulated, ingested, judged and reported", large.seconds, "s", 20);
    row("Its peak memory", large.gib, "GiB", 1.5);
    row("Its time over that of 10,000 cards", large.seconds / small.seconds, "times", 12);
    row("Stored for each card and run",
        static_cast<double>(std::filesystem::file_size(sandbox_.path("large.db"))) / 1e8, "kB");
    sandbox_.run("rm small.db large.db");
    start_coordinator("large.db");
    row("The same job through a fleet coordinator", sweep(12'500, "--coordinator " + address_).seconds, "s");
    row("That coordinator's peak memory", stop_coordinator().gib, "GiB");
    sandbox_.run("rm large.db");
  }

  // Each worker is a thread with a connection of its own, and none goes on until all are connected.
  void measure_many_workers() {
    constexpr int workers = 2000;
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    const pb::Delivery fleet = simulated_run(workers);
    start_coordinator("many.db");
    const Clock::time_point started = Clock::now();
    std::latch connected(workers);
    std::atomic<int> passed = 0;
    std::vector<std::jthread> threads;
    for (const pb::Update& node : fleet.updates()) {
      threads.emplace_back(
          [&] { passed += report_alone(fleet.run(), node, "", connected) == pb::PASS ? 1 : 0; });
    }
    threads.clear();
    row(fmt::format("{} workers connected at once, until all had a verdict", passed.load()),
        seconds_since(started), "s");
    met_ &= passed == workers;
    stop_coordinator();
  }

  void measure_long_history() {
    start_coordinator("long.db");
    for (int day = 0; day < 30; ++day) sweep(1250, "--coordinator " + address_);
    const std::string uuid =
        sandbox_.run("fleetpeak history n1 --last 1 --format json --coordinator " + address_)
            .json()["cards"][0]["uuid"];
    constexpr int samples = 9;
    const pb::Delivery fleet = simulated_run(samples);
    std::vector<double> runs;
    std::vector<double> verdicts;
    std::vector<double> histories;
    for (const pb::Update& node : fleet.updates()) {
      runs.push_back(sweep(1, "--coordinator " + address_).seconds);
      std::latch connected(1);
      const Clock::time_point started = Clock::now();
      met_ &= report_alone(fleet.run(), node, "", connected) == pb::PASS;
      verdicts.push_back(seconds_since(started));
      histories.push_back(await(sandbox_.start(fmt::format(
                                    "exec fleetpeak history {} --last 40 --coordinator {}", uuid, address_)))
                              .seconds);
    }
    row("With 30 sweeps of 10,000 stored: one node's whole run and verdict", median(runs), "s", 0.2);
    row("Its verdict alone: connecting, delivering, judging and storing", median(verdicts), "s", 0.2);
    row("One card's history", median(histories), "s", 0.2);
    stop_coordinator();
  }
};

}  // namespace
}  // namespace fleetpeak

// NOLINTNEXTLINE(bugprone-exception-escape): it may abort
int main() { return fleetpeak::ScaleBench().run_all() ? 0 : 1; }
