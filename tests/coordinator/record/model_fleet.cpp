#include "tests/coordinator/record/model_fleet.h"

#include <numeric>

#include "coordinator/record/identity.h"
#include "coordinator/suite.h"
#include "tests/coordinator/judge/builders.h"

namespace fleetpeak::testing {
namespace {

/// Of the suite's tests, those that the model's cards have.
std::vector<pb::Test> tests_of(const std::string& flags) {
  static std::map<std::string, std::vector<pb::Test>> known;
  if (known.contains(flags)) return known.at(flags);
  const std::vector<std::string> words = split(flags, ' ');
  const auto value_of = [&](const char* flag, const char* usual) {
    const auto at = std::ranges::find(words, flag);
    return at == words.end() ? usual : *(at + 1);
  };
  const std::string duration = value_of("--duration", "");
  std::vector<pb::Test> tests =
      coordinator::load_suite(value_of("--suite", "quick"), split(value_of("--only", ""), ','),
                              duration.empty() ? std::nullopt : std::optional(std::stod(duration)))
          .tests;
  const std::set<std::string> modelled{"fp32", "int64", "dram_read", "h2d", "sustained", "network"};
  std::erase_if(tests, [&](const pb::Test& test) { return !modelled.contains(test.name()); });
  return known[flags] = tests;
}

pb::Result sound_reading(const std::string& test) {
  static const std::map<std::string, pb::Result> readings{
      {"fp32", fp32()},
      {"int64", int64()},
      {"dram_read", with(dram(), "telemetry { new_corrected_errors: 0 }")},
      {"h2d", h2d()},
      {"sustained", with(on_sms("sustained", 1750, 4096), "telemetry { power_w: 695 power_cap_share: 1 }")}};
  return readings.at(test);
}

void add_windows(double seconds, bool hot, pb::Result& soak) {
  for (int window = 1; window <= 6; ++window) {
    pb::Window& added = *soak.add_windows();
    added.set_seconds(seconds * window / 6);
    added.set_load("tensor_bf16");
    added.set_clock_mhz(hot && (window == 4 || window == 5) ? 1200 : 1750);
    *added.mutable_telemetry() = soak.telemetry();
    added.mutable_telemetry()->set_thermal_share(added.clock_mhz() < 1750 ? 1 : 0);
  }
}

}  // namespace

const coordinator::Standards& builtin_standards() { return standards_with(); }

ModelFleet::ModelFleet(int count, int cards, std::uint64_t seed) : random(seed) {
  for (int number = 0; number < count; ++number) {
    Machine& machine = machines.emplace_back(Machine{fmt::format("n{}", number)});
    while (std::ssize(machine.slots) < cards) machine.slots.push_back({new_card()});
  }
  restart();
}

ModelCard ModelFleet::new_card() { return {fmt::format("GPU-{}", cards_made_++)}; }

void ModelFleet::meet(Fault fault, const Faults& faults, const Machine& machine, const std::string& uuid,
                      MeasuredRun& measured) const {
  measured.met.push_back(
      {faults.at(fault), fault, static_cast<std::size_t>(&machine - machines.data()), machine.name, uuid});
}

pb::Result ModelFleet::reading(const pb::Test& test, const Machine& machine, const ModelSlot& slot,
                               MeasuredRun& measured) {
  const auto shows = [&](const Faults& faults, Fault fault, const char* in_test) {
    if (test.name() != in_test || !faults.contains(fault)) return false;
    meet(fault, faults, machine, slot.card.uuid, measured);
    return true;
  };
  const Faults& faults = slot.card.faults;
  pb::Result result = sound_reading(test.name());
  double kept = std::uniform_real_distribution(0.997, 1.003)(random);
  if (test.name() == "int64" && updates.contains(machine.name)) kept *= 1 - updates.at(machine.name).second;
  if (shows(faults, Fault::subtle, "int64")) kept *= 0.8;
  if (shows(faults, Fault::slow_memory, "dram_read")) kept *= 0.7;
  if (shows(slot.faults, Fault::bad_riser, "h2d")) kept *= 0.2;
  result.set_value(result.value() * kept);
  if (random() % 2 == 0 && shows(faults, Fault::wrong, "fp32")) result.set_verified(false);
  if (shows(faults, Fault::corrected_errors, "dram_read"))
    result.mutable_telemetry()->set_new_corrected_errors(3);
  if (test.name() == "sustained")
    add_windows(test.seconds(),
                test.seconds() >= 60 && !without_telemetry && shows(faults, Fault::hot, "sustained"), result);
  if (without_telemetry) {
    result.clear_telemetry();
    for (pb::Window& window : *result.mutable_windows()) window.clear_telemetry();
  }
  return result;
}

void ModelFleet::add_exchanges(const std::vector<int>& members, MeasuredRun& measured) {
  const auto is_slow = [&](int machine) { return machines[machine].faults.contains(Fault::slow_network); };
  unsigned round = 0;
  for (const int one : members) {
    if (is_slow(one)) meet(Fault::slow_network, machines[one].faults, machines[one], "", measured);
    for (const int other : members) {
      if (one >= other) continue;
      ++round;
      for (const auto& [own, partner] : {std::pair(one, other), std::pair(other, one)}) {
        pb::NetworkPart& part = *measured.updates.back().add_networks();
        part.set_host(machines[own].name);
        part.mutable_network()->set_transport("simulated");
        pb::Exchange& exchange = *part.mutable_network()->add_exchanges();
        exchange.set_round(round);
        exchange.set_partner(machines[partner].name);
        exchange.set_survey(true);
        exchange.set_send_gb_per_s(is_slow(one) || is_slow(other) ? 20 : 48);
        exchange.set_receive_gb_per_s(exchange.send_gb_per_s());
        exchange.set_latency_us(2);
        exchange.set_verified(true);
      }
    }
  }
}

MeasuredRun ModelFleet::measure(const Job& job) {
  static const pb::Gpu blank = h100({});
  std::vector<int> members = job.machines;
  if (members.empty()) {
    members.resize(machines.size());
    std::iota(members.begin(), members.end(), 0);
  }
  MeasuredRun measured;
  pb::Run& run = measured.run;
  run.set_id(fmt::format("run-{}.", ++runs_made_));
  run.set_suite(job.flags);
  run.set_simulated(true);
  run.set_started(utc_text(time + job_skew));
  run.set_seconds(10);
  run.set_time_limit_seconds(600);
  for (const pb::Test& test : tests_of(job.flags)) *run.add_tests() = test;
  for (const int member : members) {
    const Machine& machine = machines.at(member);
    pb::Update& update = measured.updates.emplace_back();
    pb::Node& node = *update.add_inventory();
    node.set_host(machine.name);
    node.set_product("Model");
    node.set_driver(updates.contains(machine.name) ? updates.at(machine.name).first : driver);
    node.set_ranks_expected(1);
    node.set_ranks_reported(1);
    node.set_gpu_model(blank.model());
    for (int place = 0; place < std::ssize(machine.slots); ++place) {
      const ModelSlot& slot = machine.slots[place];
      if (slot.faults.contains(Fault::off_the_bus)) {
        meet(Fault::off_the_bus, slot.faults, machine, "", measured);
        continue;
      }
      node.add_pci_bus_ids(bus_id(place));
      if (job.slot.value_or(place) != place) continue;
      if (!tests_cards(run.tests())) {
        node.add_gpu_uuids(slot.card.uuid);
        continue;
      }
      pb::Gpu& gpu = *node.add_gpus() = blank;
      gpu.set_uuid(slot.card.uuid);
      gpu.set_serial("S" + slot.card.uuid);
      gpu.set_index(place);
      gpu.set_pci_bus_id(bus_id(place));
      pb::Outcomes& outcomes = *update.add_outcomes();
      outcomes.set_uuid(gpu.uuid());
      for (const pb::Test& test : run.tests()) {
        if (is_of_cards(test)) *outcomes.add_results() = reading(test, machine, slot, measured);
      }
    }
  }
  if (has_kind(run.tests(), TestKind::exchange)) add_exchanges(members, measured);
  measured.ended = time += run.seconds();
  return measured;
}

pb::Report ModelFleet::judge(const MeasuredRun& measured, double age_seconds) {
  pb::JudgeRequest request;
  (*request.mutable_run() = measured.run).set_complete(true);
  request.set_age_seconds(age_seconds);
  return record_->judge_run(request, builtin_standards()).report();
}

MeasuredRun ModelFleet::run_and_die(const Job& job) {
  MeasuredRun measured = measure(job);
  measured.run.set_complete(false);
  time -= measured.run.seconds();
  record_->deliver(measured.run, {}, {});
  time += measured.run.seconds();
  record_->deliver(measured.run, {}, measured.updates);
  return measured;
}

pb::Report ModelFleet::run_job(const Job& job) { return judge(last = run_and_die(job), 0); }

pb::Report ModelFleet::deliver_late(const MeasuredRun& measured, bool copied) {
  record_->deliver(measured.run, {}, measured.updates);
  return judge(measured, copied ? 1e-3 : time - measured.ended + 1e-3);
}

void ModelFleet::restart() {
  record_.emplace(store, 48, [this] { return now(); });
}

void ModelFleet::catch_up() {
  while (record_->catch_up()) {
  }
}

void ModelFleet::delete_all_runs() {
  while (store.delete_run_before("9999")) {
  }
}

void ModelFleet::clear(const std::string& subject, bool forget) {
  pb::ClearRequest request;
  request.set_subject(subject);
  request.set_forget(forget);
  record_->clear(request, "the test");
}

void ModelFleet::amend(pb::Amendment::Kind kind, const std::string& subject, std::optional<double> number) {
  pb::Amendment amendment;
  amendment.set_kind(kind);
  amendment.set_subject(subject);
  amendment.set_text("for a reason");
  if (number)
    kind == pb::Amendment::EXPECT ? amendment.set_gpus(static_cast<unsigned>(*number))
                                  : amendment.set_days(*number);
  record_->amend(amendment, "the test");
}

pb::Report ModelFleet::view() {
  static const coordinator::Freshness freshness = coordinator::freshness_by("", 48);
  return coordinator::view_of_fleet(store.fleet(), true, now(), freshness);
}

pb::Verdict ModelFleet::verdict(const std::string& name) {
  const std::string host = coordinator::find_host(store.fleet(), true, name);
  const pb::Report fleet = view();
  const auto node = std::ranges::find(fleet.nodes(), host, &pb::Node::host);
  return node == fleet.nodes().end() ? pb::VERDICT_UNSPECIFIED : node->verdict();
}

std::vector<pb::Defect> ModelFleet::defects(const std::string& subject, bool all) {
  pb::DefectsRequest request;
  request.set_subject(subject);
  request.set_all(all);
  request.set_simulated(true);
  const pb::Defects list = coordinator::list_defects(store, request);
  return {list.defects().begin(), list.defects().end()};
}

}  // namespace fleetpeak::testing
