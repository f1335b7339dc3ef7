// Machines whose cards can be broken, mended, swapped and moved, and which report to a real record and judge.
// The simulator ties a card to its slot and its host's name, and so cannot do this.
#pragma once

#include <deque>
#include <memory>
#include <random>
#include <set>

#include "coordinator/record/fleet_record.h"

namespace fleetpeak::testing {

enum class Fault {
  /// Of a card. The table has no figure for int64, so only peers and history show this one.
  subtle,
  slow_memory,
  /// Shows in half of the runs.
  wrong,
  /// Shows only in a soak of a minute or more.
  hot,
  corrected_errors,
  /// Of a slot.
  bad_riser,
  off_the_bus,
  /// Of a machine.
  slow_network,
};

/// Each fault that is there has a number of its own, so that one which has come back is another.
using Faults = std::map<Fault, int>;

struct ModelCard {
  std::string uuid;
  Faults faults;
};

struct ModelSlot {
  ModelCard card;
  Faults faults;
};

struct Machine {
  std::string name;
  std::vector<ModelSlot> slots;
  Faults faults;
};

/// A run as it was measured, with the faults that it met.
struct MeasuredRun {
  pb::Run run;
  std::vector<pb::Update> updates;
  struct Met {
    int number;
    Fault fault;
    std::size_t machine;
    std::string host, uuid;
  };
  std::vector<Met> met;
  /// By the true time.
  double ended = 0;
};

class ModelFleet {
 public:
  ModelFleet(int machines, int cards, std::uint64_t seed = 1);

  struct Job {
    /// Those of `fleetpeak run`.
    std::string flags;
    /// Empty for all.
    std::vector<int> machines;
    /// The one slot that the job is given, if any.
    std::optional<int> slot;
  };

  void spoil(Faults& faults, Fault fault) { faults.try_emplace(fault, ++faults_made_); }
  ModelCard new_card();
  Faults& card(int machine, int slot = 0) { return machines.at(machine).slots.at(slot).card.faults; }

  MeasuredRun measure(const Job& job);
  /// The coordinator hears of it first, and gives its verdict at once.
  pb::Report run_job(const Job& job);
  pb::Report run(const std::string& flags = "", std::vector<int> on = {}) {
    return run_job({flags, std::move(on)});
  }
  /// Its results arrive, and its verdict is never asked for.
  MeasuredRun run_and_die(const Job& job);
  /// From a spool. A copy's file is new.
  pb::Report deliver_late(const MeasuredRun& measured, bool copied = false);

  void restart();
  void catch_up();
  void delete_all_runs();
  void clear(const std::string& subject, bool forget = false);
  void amend(pb::Amendment::Kind kind, const std::string& subject, std::optional<double> number = {});

  pb::Report view();
  /// Unspecified for a name that the view does not have.
  pb::Verdict verdict(const std::string& name);
  std::vector<pb::Defect> defects(const std::string& subject = "", bool all = false);

  std::vector<Machine> machines;
  std::string driver = "580.1";
  /// By host: drivers other than that, and the share of int64 that they cost.
  std::map<std::string, std::pair<std::string, double>> updates;
  /// Cards tell nothing of their temperatures, flags or error counts.
  bool without_telemetry = false;
  /// The true time, and how far off the coordinator's clock and the jobs' clocks are.
  double time = 1.8e9, coordinator_skew = 0, job_skew = 0;
  std::mt19937_64 random;
  MeasuredRun last;
  coordinator::Store store{":memory:", coordinator::Store::Mode::create};

 private:
  pb::Result reading(const pb::Test& test, const Machine& machine, const ModelSlot& slot,
                     MeasuredRun& measured);
  void add_exchanges(const std::vector<int>& members, MeasuredRun& measured);
  pb::Report judge(const MeasuredRun& measured, double age_seconds);
  void meet(Fault fault, const Faults& faults, const Machine& machine, const std::string& uuid,
            MeasuredRun& measured) const;
  double now() const { return time + coordinator_skew; }

  std::optional<coordinator::FleetRecord> record_;
  int cards_made_ = 0, faults_made_ = 0, runs_made_ = 0;
};

const coordinator::Standards& builtin_standards();

}  // namespace fleetpeak::testing
