// Random stories of a small fleet. FLEETPEAK_SEQUENCES sets how many, and FLEETPEAK_FIRST_SEQUENCE the first
// seed.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "common/environment.h"
#include "common/input.h"
#include "coordinator/record/identity.h"
#include "coordinator/runs/queries.h"
#include "coordinator/words.h"
#include "tests/coordinator/record/model_fleet.h"

namespace fleetpeak::testing {
namespace {

constexpr int machine_count = 4;
constexpr int steps_in_a_story = 40;

struct Counts {
  /// Of a machine with a fault that had been seen.
  long checks = 0;
  long defects_followed = 0;
};

class Story {
 public:
  Story(std::uint64_t seed, Counts& counts)
      : fleet_(machine_count, static_cast<int>(1 + seed % 3), seed), counts_(counts) {
    for (const Machine& machine : fleet_.machines) known_.push_back({machine.name, machine.name});
  }

  void tell() {
    if (chance(4) != 0) run_live({"--suite acceptance --duration 60"});
    for (int step = 0; step < steps_in_a_story && !::testing::Test::HasFailure(); ++step) {
      take_a_step();
      fleet_.time += 60;
      expect_no_seen_fault_to_pass();
    }
    if (!::testing::Test::HasFailure()) repair_all();
    if (::testing::Test::HasFailure()) ADD_FAILURE() << joined(log_, "\n");
  }

 private:
  /// What the record has had the chance to learn of a machine.
  struct Known {
    /// Under which it last reported in time, and the view's spelling of that.
    std::string name, host;
    /// Those that it has reported in time since they were put in.
    std::set<std::string> cards;
  };

  int chance(std::size_t one_in) { return static_cast<int>(fleet_.random() % one_in); }
  ModelSlot& any_slot(int machine) {
    return fleet_.machines[machine].slots[chance(fleet_.machines[0].slots.size())];
  }

  ModelFleet::Job any_job() {
    static const std::vector<std::string> flags{"",
                                                "",
                                                "--suite health",
                                                "--suite health",
                                                "--only fp32",
                                                "--only int64",
                                                "--only network",
                                                "--only dram_read:0.5,h2d",
                                                "--suite acceptance --duration 60",
                                                "--only sustained --duration 600"};
    ModelFleet::Job job{flags[chance(flags.size())]};
    for (int machine = 0, most = chance(2) * 3; machine < machine_count; ++machine) {
      if (chance(4) < most) job.machines.push_back(machine);
    }
    if (job.machines.empty()) job.machines = {chance(machine_count)};
    if (chance(4) == 0) job.slot = chance(fleet_.machines[0].slots.size());
    return job;
  }

  void say(const std::string& what, const ModelFleet::Job& job) {
    log_.push_back(fmt::format("{} '{}' on {} slot {}", what, job.flags, fmt::join(job.machines, ","),
                               job.slot.value_or(-1)));
  }

  void note_seen(const MeasuredRun& measured, const pb::Report& report) {
    static const std::map<Fault, std::string> tests{
        {Fault::subtle, "int64"},  {Fault::slow_memory, "dram_read"}, {Fault::wrong, "fp32"},
        {Fault::hot, "sustained"}, {Fault::bad_riser, "h2d"},         {Fault::slow_network, "network"}};
    for (const MeasuredRun::Met& met : measured.met) {
      const auto node = std::ranges::find(report.nodes(), met.host, &pb::Node::host);
      if (met.fault >= Fault::bad_riser && !is_recognisable(met.machine, *node)) continue;
      const auto gpu = std::ranges::find(node->gpus(), met.uuid, &pb::Gpu::uuid);
      for (const pb::Finding& finding : gpu != node->gpus().end() ? gpu->findings() : node->findings()) {
        const bool shows_it = met.fault == Fault::off_the_bus ? finding.code() == pb::MISSING_GPU
                              : met.fault == Fault::corrected_errors
                                  ? finding.code() == pb::MEMORY_ERROR
                                  : std::ranges::count(finding.tests(), tests.at(met.fault)) > 0;
        if (shows_it && (finding.severity() == pb::FAIL || finding.severity() == pb::WARN))
          seen_[met.number] = std::max(seen_[met.number], finding.severity());
      }
    }
  }

  /// Under a new name and with other cards, nothing tells a machine from a new one.
  bool is_recognisable(std::size_t machine, const pb::Node& node) const {
    const std::vector<std::string> uuids = coordinator::uuids_of(node);
    const auto own =
        std::ranges::count_if(uuids, [&](const auto& uuid) { return known_[machine].cards.contains(uuid); });
    return node.host() == known_[machine].name || std::cmp_greater(2 * own, uuids.size());
  }

  void forget_what_was_seen(const Machine& machine) {
    for (const auto& [fault, number] : machine.faults) seen_.erase(number);
    for (const ModelSlot& slot : machine.slots) {
      for (const auto& [fault, number] : slot.faults) seen_.erase(number);
    }
  }

  void run_live(const ModelFleet::Job& job) {
    say("run", job);
    const pb::Report report = fleet_.run_job(job);
    const pb::Report view = fleet_.view();
    for (const pb::Node& node : report.nodes()) {
      const auto machine =
          std::ranges::find(fleet_.machines, node.host(), &Machine::name) - fleet_.machines.begin();
      if (!is_recognisable(machine, node)) forget_what_was_seen(fleet_.machines[machine]);
      known_[machine].name = node.host();
      known_[machine].host =
          std::ranges::find_if(view.nodes(), [&](const pb::Node& entry) {
            return entry.run() == report.run().id() &&
                   (entry.host() == node.host() || std::ranges::count(entry.other_names(), node.host()) > 0);
          })->host();
      for (const pb::Gpu& gpu : node.gpus()) known_[machine].cards.insert(gpu.uuid());
    }
    note_seen(fleet_.last, report);
  }

  void enter_dead_jobs() {
    log_.emplace_back("time passes, and dead jobs are entered");
    fleet_.time += 700;
    fleet_.catch_up();
    std::erase_if(dead_, [&](const MeasuredRun& dead) {
      if (!fleet_.store.has_run(dead.run.id())) return true;
      const coordinator::StoredRun stored = fleet_.store.load(dead.run.id());
      if (stored.judged) note_seen(dead, coordinator::assess(fleet_.store, stored, builtin_standards()));
      return stored.judged;
    });
  }

  void break_something(int machine) {
    const auto fault = static_cast<Fault>(chance(8));
    ModelSlot& slot = any_slot(machine);
    fleet_.spoil(fault == Fault::slow_network ? fleet_.machines[machine].faults
                 : fault >= Fault::bad_riser  ? slot.faults
                                              : slot.card.faults,
                 fault);
    log_.push_back(
        fmt::format("fault {} in machine {} at {}", static_cast<int>(fault), machine, slot.card.uuid));
  }

  void mend(Machine& machine) {
    machine.faults.clear();
    for (ModelSlot& slot : machine.slots) slot = {{slot.card.uuid}};
  }

  void swap_cards(int machine) {
    ModelSlot& slot = any_slot(machine);
    if (shelf_.empty() || chance(2) == 0) shelf_.push_back(fleet_.new_card());
    ModelCard& other = chance(2) == 0 ? any_slot(chance(machine_count)).card : shelf_[chance(shelf_.size())];
    log_.push_back(
        fmt::format("{} of machine {} changes places with {}", slot.card.uuid, machine, other.uuid));
    for (Known& known : known_)
      std::erase_if(known.cards, [&](const auto& id) { return id == slot.card.uuid || id == other.uuid; });
    std::swap(slot.card, other);
  }

  void rename(int machine) {
    std::string& name = fleet_.machines[machine].name;
    const std::string stem = lowercase(name.substr(0, name.find('.')));
    name = std::array{stem, "N" + stem.substr(1), stem + ".example.org",
                      fmt::format("n{}", 10 + log_.size())}[chance(4)];
    log_.push_back(fmt::format("machine {} is now {}", machine, name));
  }

  // Whether or not anything was repaired.
  void give_a_command(int machine, bool forget) {
    const std::string& host = known_[machine].host;
    if (!fleet_.store.fleet().node(true, host, false)) return;
    log_.push_back((forget ? "forget " : "clear ") + host);
    // A card that is wrong only now and then may then pass, and that is the operator's word.
    for (const pb::Defect& defect : forget ? std::vector<pb::Defect>() : fleet_.defects(host)) {
      if (defect.code() != pb::WRONG_RESULT) continue;
      for_each_card([&](const ModelCard& card) {
        if (card.uuid == defect.uuid() && card.faults.contains(Fault::wrong))
          seen_.erase(card.faults.at(Fault::wrong));
      });
    }
    fleet_.clear(host, forget);
  }

  void for_each_card(const std::function<void(const ModelCard&)>& visit) {
    for (const Machine& machine : fleet_.machines) {
      for (const ModelSlot& slot : machine.slots) visit(slot.card);
    }
    std::ranges::for_each(shelf_, visit);
  }

  void take_a_step() {
    const int machine = chance(machine_count);
    const int choice = chance(40);
    const ModelFleet::Job job = any_job();
    const double skew =
        std::array{0.0, -30.0, 30.0, -7200.0, 7200.0, -40 * seconds_per_day, 40 * seconds_per_day}[chance(7)];
    if (choice < 14) {
      run_live(job);
    } else if (choice < 20) {
      break_something(machine);
    } else if (choice < 22) {
      log_.push_back(fmt::format("machine {} is mended", machine));
      mend(fleet_.machines[machine]);
    } else if (choice < 24) {
      swap_cards(machine);
    } else if (choice < 26) {
      rename(machine);
    } else if (choice < 29) {
      say(fmt::format("spool {}:", spool_.size()), job);
      spool_.push_back(fleet_.measure(job));
    } else if (choice < 32 && !spool_.empty()) {
      // It stays in the spool, and so may come again.
      const int kept = chance(spool_.size());
      log_.push_back(fmt::format("spool {} is delivered", kept));
      const bool is_new = !fleet_.store.has_run(spool_[kept].run.id());
      const pb::Report report = fleet_.deliver_late(spool_[kept], chance(2) == 0);
      if (is_new) note_seen(spool_[kept], report);
    } else if (choice < 33) {
      say("a job dies:", job);
      dead_.push_back(fleet_.run_and_die(job));
    } else if (choice < 34) {
      fleet_.restart();
      enter_dead_jobs();
    } else if (choice < 36) {
      (choice == 34 ? fleet_.coordinator_skew : fleet_.job_skew) = skew;
      log_.push_back(
          fmt::format("the clocks are off by {} and {}", fleet_.coordinator_skew, fleet_.job_skew));
    } else if (choice < 37) {
      log_.emplace_back("retention takes all runs");
      fleet_.delete_all_runs();
    } else {
      give_a_command(machine, choice == 39);
    }
  }

  void expect_no_seen_fault_to_pass() {
    const pb::Report view = fleet_.view();
    for (int number = 0; number < machine_count; ++number) {
      const Machine& machine = fleet_.machines[number];
      pb::Verdict worst = pb::PASS;
      const auto take = [&](const Faults& faults) {
        for (const auto& [fault, id] : faults)
          worst = std::max(worst, seen_.contains(id) ? seen_.at(id) : pb::PASS);
      };
      take(machine.faults);
      for (const ModelSlot& slot : machine.slots) {
        take(slot.faults);
        if (known_[number].cards.contains(slot.card.uuid) && !slot.faults.contains(Fault::off_the_bus))
          take(slot.card.faults);
      }
      const std::string& host = known_[number].host;
      const auto node = std::ranges::find(view.nodes(), host, &pb::Node::host);
      if (worst == pb::PASS || node == view.nodes().end()) continue;
      ++counts_.checks;
      EXPECT_GE(node->verdict(), worst == pb::FAIL ? pb::UNTESTED : pb::WARN)
          << "machine " << number << " as " << host;
    }
  }

  int machine_named(const std::string& host) {
    return static_cast<int>(std::ranges::find(known_, host, &Known::host) - known_.begin());
  }

  void repair_all() {
    log_.emplace_back("all is mended");
    fleet_.coordinator_skew = fleet_.job_skew = 0;
    fleet_.time += 50 * seconds_per_day;
    enter_dead_jobs();
    for (Machine& machine : fleet_.machines) mend(machine);
    // The hourly sweep, and what the view says of a name that is no longer in use.
    for (int machine = 0; machine < machine_count; ++machine) run_live({"", {machine}});
    const pb::Report swept = fleet_.view();
    for (const pb::Node& node : swept.nodes()) {
      if (machine_named(node.host()) == machine_count) fleet_.clear(node.host(), true);
    }
    for (const pb::Defect& listed : fleet_.defects()) {
      const pb::Defect defect = fleet_.defects(listed.id()).at(0);
      if (defect.state() == pb::Defect::CLOSED) continue;
      log_.push_back("following " + defect.id());
      ++counts_.defects_followed;
      if (defect.needs_clear()) fleet_.clear(defect.id());
      const std::string flags = defect.closes_with().substr(std::string_view("fleetpeak run").size());
      ASSERT_LT(machine_named(defect.host()), machine_count) << defect.ShortDebugString();
      const bool with_others = defect.closes_when().find("network") != std::string::npos;
      run_live({flags, with_others ? std::vector<int>() : std::vector{machine_named(defect.host())}});
      EXPECT_EQ(fleet_.defects(defect.id()).at(0).state(), pb::Defect::CLOSED)
          << fleet_.defects(defect.id()).at(0).ShortDebugString();
    }
    // A doubt about the network is no defect, and lasts until that test is run.
    run_live({"--only network"});
    const pb::Report mended = fleet_.view();
    for (const pb::Node& node : mended.nodes())
      EXPECT_EQ(node.verdict(), pb::PASS) << node.ShortDebugString();
    EXPECT_EQ(mended.nodes_size(), machine_count);
  }

  ModelFleet fleet_;
  Counts& counts_;
  std::vector<Known> known_;
  std::deque<ModelCard> shelf_;
  std::vector<MeasuredRun> spool_, dead_;
  /// By a fault's number: the worst that a run has said of it.
  std::map<int, pb::Verdict> seen_;
  std::vector<std::string> log_;
};

TEST(FleetStories, ASeenFaultNeverPassesAndARepairedNodeComesBackByItsDefectsSteps) {
  const std::uint64_t first = std::stoull(variable("FLEETPEAK_FIRST_SEQUENCE").value_or("1"));
  const std::uint64_t count = std::stoull(variable("FLEETPEAK_SEQUENCES").value_or("200"));
  Counts counts;
  for (std::uint64_t seed = first; seed < first + count && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("sequence {}", seed));
    Story(seed, counts).tell();
  }
  fmt::print("{} sequences: {} checks of a seen fault, {} defects closed by their steps\n", count,
             counts.checks, counts.defects_followed);
  EXPECT_GT(counts.checks, count);
  EXPECT_GT(counts.defects_followed, count / 4);
}

}  // namespace
}  // namespace fleetpeak::testing
