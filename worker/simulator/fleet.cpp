#include "worker/simulator/fleet.h"

#include <fmt/format.h>

#include <algorithm>
#include <fleetpeak/peaks.hpp>

#include "catalog/tests.h"
#include "common/hostlist.h"
#include "common/input.h"
#include "common/toml_section.h"

namespace fleetpeak::worker {
namespace {

constexpr int max_gpus_per_node = 64;
constexpr int max_nvlinks = 36;
constexpr std::size_t max_simulated_gpus = 1'000'000;
constexpr std::size_t max_faults = 1'000'000;

// Every kind of fault, with the loss that it has unless the file gives one.
const std::map<pb::Code, double> usual_loss{{pb::WRONG_RESULT, 0},    {pb::MEMORY_ERROR, 0},
                                            {pb::SLOW_SM, 0.1},       {pb::LOW_RATE, 0.25},
                                            {pb::POWER_BRAKE, 0.75},  {pb::THERMAL_THROTTLE, 0.2},
                                            {pb::POWER_LIMIT, 0.2},   {pb::LOW_CLOCK, 0.3},
                                            {pb::SLOW_MEMORY, 0.25},  {pb::SLOW, 0.2},
                                            {pb::REGRESSION, 0.15},   {pb::SLOW_HOST_LINK, 0.5},
                                            {pb::GPU_HANG, 0},        {pb::GPU_LOST, 0},
                                            {pb::MISSING_GPU, 0},     {pb::GPU_BUSY, 0.5},
                                            {pb::DRIVER_ERROR, 0},    {pb::NODE_MISSING, 0},
                                            {pb::SLOW_GPU_LINK, 0.5}, {pb::SLOW_NETWORK, 0.5},
                                            {pb::UNRATED, 0},         {pb::INVALID_MEASUREMENT, 0}};

std::vector<std::string> read_hosts(const TomlSection& section, const std::string& key) {
  const std::string list = joined(section.texts(key), ",");
  if (!section.has(key)) section.refuse(key, "'" + key + "' is missing");
  try {
    return expand_hostlist(list);
  } catch (const InputError& error) {
    section.refuse(key, fmt::format("'{}' is not a host list: {}", key, error.what()));
  }
}

// The hardware is what the built-in table says. A site's table may be wrong on purpose, so it only adds
// models.
peaks::Rating rate_model(const TomlSection& section, const std::vector<peaks::Table>& tables) {
  peaks::Device device{.name = section.require("model", section.text("model"))};
  if (section.has("cc")) {
    device.cc = peaks::parse_cc(section.is_number("cc") ? fmt::format("{:.1f}", *section.number("cc", 1, 99))
                                                        : *section.text("cc"));
    if (!device.cc) section.refuse("cc", "'cc' must be a compute capability, such as \"9.0\"");
  }
  for (const peaks::Table& table : tables) {
    if (peaks::Rating rating = table.rate(device); rating.listed) return rating;
  }
  if (device.cc) return tables.front().rate(device);
  const std::vector<std::string> candidates = tables.back().candidates(device.name);
  if (candidates.size() == 1) return tables.back().rate({.name = candidates.front()});
  section.refuse("model", candidates.empty()
                              ? fmt::format("the table lacks '{}'; give its cc, sms and clock_mhz, or take a "
                                            "name from 'fleetpeak peak --list'",
                                            device.name)
                              : fmt::format("'{}' could be {}", device.name, joined(candidates)));
}

void read_pipes(const TomlSection& section, const peaks::Rating& rating, NodeKind& kind) {
  const std::optional<double> given_mhz = section.number("clock_mhz", 1, 100'000);
  const auto rated_mhz = [&](const std::string& pipe) {
    const auto peak = rating.peaks.find(pipe);
    return given_mhz || peak == rating.peaks.end() ? given_mhz : peak->second.clock_mhz;
  };
  kind.card.set_max_clock_mhz(section.require("clock_mhz", rated_mhz("fp32")));
  const std::optional<TomlSection> rates = section.section("rates");
  if (rates) rates->allow(peaks::compute_pipes());
  for (const std::string& pipe : peaks::compute_pipes()) {
    std::optional<double> rate = rates ? rates->number(pipe, 0, 1e7) : std::nullopt;
    if (!rate && rating.peaks.contains(pipe)) rate = rating.peaks.at(pipe).ops_per_clock_per_sm;
    if (rate > 0) kind.pipes[pipe] = {*rate, rated_mhz(pipe).value_or(kind.card.max_clock_mhz())};
  }
  if (kind.pipes.empty())
    section.refuse("rates", "the table lacks this compute capability, so give its 'rates'");
}

NodeKind read_kind(const TomlSection& section, const std::vector<peaks::Table>& tables) {
  section.allow({"hosts", "gpus", "model", "cc", "sms", "clock_mhz", "rates", "dram_gb_per_s", "power_w",
                 "power_limit_w", "driver", "vbios", "ecc", "pcie_width", "container", "nvlinks",
                 "network_gbit_per_s"});
  const peaks::Rating rating = rate_model(section, tables);
  NodeKind kind{
      .gpus = static_cast<int>(section.require("gpus", section.integer("gpus", 1, max_gpus_per_node))),
      .cc = rating.cc.value_or(0),
      .hbm = !rating.memory_type.starts_with("GDDR"),
      .driver = section.text("driver").value_or("580.95.05"),
      .container = section.flag("container").value_or(false)};
  const int usual_nvlinks = !kind.hbm ? 0 : kind.cc >= 90 ? 18 : kind.cc >= 80 ? 12 : 6;
  kind.nvlinks = static_cast<int>(section.integer("nvlinks", 0, max_nvlinks).value_or(usual_nvlinks));
  kind.network_gbit_per_s = section.number("network_gbit_per_s", 0.001, 1e5).value_or(400);
  pb::Gpu& card = kind.card;
  card.set_model(rating.model);
  card.set_cc(peaks::cc_text(kind.cc));
  const std::optional<std::int64_t> sms = section.integer("sms", 1, 4096);
  card.set_sms(static_cast<unsigned>(sms ? *sms : section.require("sms", rating.sms)));
  read_pipes(section, rating, kind);

  const auto dram = rating.peaks.find("dram");
  kind.dram_gb_per_s = section.number("dram_gb_per_s", 1, 1e6)
                           .value_or(dram != rating.peaks.end() ? dram->second.value.value_or(3200) : 3200);
  card.set_memory_bus_bits(kind.hbm ? 5120 : 384);
  card.set_memory_clock_mhz(kind.dram_gb_per_s * 4000 / card.memory_bus_bits());
  card.set_memory_mib(static_cast<unsigned>(rating.memory_gib.value_or(80) * 1024));
  card.set_default_power_limit_w(section.number("power_w", 1, 1e4).value_or(rating.power_w.value_or(700)));
  card.set_power_limit_w(section.number("power_limit_w", 1, 1e4).value_or(card.default_power_limit_w()));
  card.set_vbios(section.text("vbios").value_or("96.00.74.00.01"));
  card.set_ecc_enabled(section.flag("ecc").value_or(true));
  card.set_max_pcie_generation(kind.cc >= 90 ? 5 : kind.cc >= 80 ? 4 : 3);
  card.set_max_pcie_width(static_cast<unsigned>(section.integer("pcie_width", 1, 16).value_or(16)));
  return kind;
}

Fault read_fault(const TomlSection& section, const pb::Plan& plan) {
  section.allow({"host", "gpu", "kind", "loss", "tests", "pcie_width", "links_down", "partner", "port"});
  const std::string kind = section.require("kind", section.text("kind"));
  std::vector<std::string> kinds;
  for (const auto& [code, loss] : usual_loss) {
    kinds.push_back(lowercase(pb::Code_Name(code)));
    if (kinds.back() != lowercase(trimmed(kind))) continue;
    Fault fault{code, std::nullopt, section.number("loss", 0, 1).value_or(loss), section.texts("tests")};
    if (const auto gpu = section.integer("gpu", 0, max_gpus_per_node - 1)) fault.gpu = static_cast<int>(*gpu);
    if (const auto width = section.integer("pcie_width", 1, 16))
      fault.pcie_width = static_cast<unsigned>(*width);
    fault.links_down = static_cast<int>(section.integer("links_down", 1, max_nvlinks).value_or(0));
    fault.partner = section.text("partner").value_or("");
    if (const auto port = section.integer("port", 0, 1)) fault.port = static_cast<int>(*port);
    for (const std::string& test : fault.tests) {
      if (find_test(test) == nullptr && std::ranges::count(plan.tests(), test, &pb::Test::name) == 0)
        section.refuse("tests", fmt::format("there is no test '{}'", test));
    }
    return fault;
  }
  section.refuse("kind", fmt::format("there is no fault '{}'; the kinds are {}", kind, joined(kinds)));
}

}  // namespace

Fleet parse_fleet(const pb::Plan& plan, const std::string& source) {
  const pb::Simulation& simulation = plan.simulation();
  const TomlSection file = TomlSection::parse(simulation.fleet_toml(), source);
  file.check_version(1);
  file.allow({"version", "seed", "nodes", "faults"});
  std::vector<peaks::Table> tables{peaks::Table::builtin()};
  if (!simulation.table_toml().empty())
    tables.emplace_back(peaks::Table::builtin()).overlay(simulation.table_toml(), "table");

  Fleet fleet{.seed = static_cast<std::uint64_t>(file.integer("seed", INT64_MIN, INT64_MAX).value_or(1))};
  std::size_t gpus = 0;
  for (const TomlSection& section : file.sections("nodes")) {
    fleet.kinds.push_back(read_kind(section, tables));
    for (const std::string& host : read_hosts(section, "hosts")) {
      if (!fleet.hosts.emplace(host, SimulatedHost{fleet.kinds.size() - 1}).second) {
        section.refuse("hosts", fmt::format("{} is in the fleet twice", host));
      }
      fleet.host_names.push_back(host);
      gpus += fleet.kinds.back().gpus;
    }
    if (gpus > max_simulated_gpus) {
      section.refuse("hosts",
                     fmt::format("the fleet has more than the limit of {} GPUs", max_simulated_gpus));
    }
  }
  if (fleet.kinds.empty()) file.refuse("nodes", "the fleet has no [[nodes]]");

  std::size_t faults = 0;
  for (const TomlSection& section : file.sections("faults")) {
    const Fault fault = read_fault(section, plan);
    if (!fault.partner.empty() && !fleet.hosts.contains(fault.partner))
      section.refuse("partner", fmt::format("{} is not in the fleet", fault.partner));
    for (const std::string& name : read_hosts(section, "host")) {
      const auto host = fleet.hosts.find(name);
      if (host == fleet.hosts.end()) section.refuse("host", fmt::format("{} is not in the fleet", name));
      if (const int cards = fleet.kinds[host->second.kind].gpus; fault.gpu >= cards) {
        section.refuse("gpu",
                       fmt::format("{} has no GPU {}; its GPUs are 0 to {}", name, *fault.gpu, cards - 1));
      }
      if (++faults > max_faults)
        section.refuse("host", fmt::format("more than the limit of {} faults", max_faults));
      host->second.faults.push_back(fault);
    }
  }
  return fleet;
}

std::vector<std::string> hosts_of_rank(const Fleet& fleet, int rank, int ranks) {
  std::vector<std::string> hosts;
  for (std::size_t i = rank % fleet.host_names.size(); i < fleet.host_names.size(); i += ranks) {
    hosts.push_back(fleet.host_names[i]);
  }
  return hosts;
}

}  // namespace fleetpeak::worker
