#include "worker/simulator/node_kind.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "catalog/tests.h"
#include "common/input.h"

namespace fleetpeak::worker {
namespace {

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
    peaks::Rating rating = table.rate(device);
    if (!rating.listed) continue;
    // A card that describes itself stays the same card once a site's table lists it.
    if (device.cc && &table != &tables.front()) {
      rating.healthy.clear();
      rating.links = {};
      rating.settles_unflagged = false;
    }
    return rating;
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

void add_sparse_rates(const std::optional<TomlSection>& rates, const peaks::Rating& rating, NodeKind& kind) {
  for (const TestInfo& test : known_tests()) {
    if (!test.is_sparse) continue;
    std::optional<double> rate = rates ? rates->number(test.name, 0, 1e7) : std::nullopt;
    const auto pipe = kind.pipes.find(test.pipe);
    if (pipe == kind.pipes.end()) {
      if (rate > 0)
        rates->refuse(test.name, fmt::format("the chip has no {}; give that rate too", test.pipe));
      continue;
    }
    if (const auto peak = rating.peaks.find(test.pipe); !rate && peak != rating.peaks.end())
      rate = pipe->second.ops_per_clock_per_sm * peak->second.sparse_factor.value_or(0);
    if (rate > 0) pipe->second.sparse_ops_per_clock_per_sm = rate;
  }
}

void read_pipes(const TomlSection& section, const peaks::Rating& rating, NodeKind& kind) {
  const std::optional<double> given_mhz = section.number("clock_mhz", 1, 100'000);
  const auto rated_mhz = [&](const std::string& pipe) {
    const auto peak = rating.peaks.find(pipe);
    return given_mhz || peak == rating.peaks.end() ? given_mhz : peak->second.clock_mhz;
  };
  kind.card.set_max_clock_mhz(section.require("clock_mhz", rated_mhz("fp32")));
  const std::optional<TomlSection> rates = section.section("rates");
  std::vector<std::string> tests_of_pipes;
  for (const TestInfo& test : known_tests()) {
    if (test.kind == TestKind::pipe) tests_of_pipes.push_back(test.name);
  }
  if (rates) rates->allow(tests_of_pipes);
  for (const std::string& pipe : peaks::compute_pipes()) {
    std::optional<double> rate = rates ? rates->number(pipe, 0, 1e7) : std::nullopt;
    if (!rate && rating.peaks.contains(pipe)) rate = rating.peaks.at(pipe).ops_per_clock_per_sm;
    if (rate > 0) kind.pipes[pipe] = {*rate, rated_mhz(pipe).value_or(kind.card.max_clock_mhz())};
  }
  add_sparse_rates(rates, rating, kind);
  if (kind.pipes.empty())
    section.refuse("rates", "the table lacks this compute capability, so give its 'rates'");
}

void read_memory(const TomlSection& section, const peaks::Rating& rating, NodeKind& kind) {
  kind.hbm = !rating.memory_type.starts_with("GDDR");
  double rated_gb_per_s = 3200;
  long bus_bits = kind.hbm ? 5120 : 384;
  if (const auto dram = rating.peaks.find("dram"); dram != rating.peaks.end()) {
    const peaks::Peak& peak = dram->second;
    rated_gb_per_s = peak.value.value_or(rated_gb_per_s);
    if (peak.clock_mhz) bus_bits = std::lround(rated_gb_per_s * 4000 / *peak.clock_mhz);
  }
  kind.dram_gb_per_s = section.number("dram_gb_per_s", 1, 1e6).value_or(rated_gb_per_s);
  pb::Gpu& card = kind.card;
  card.set_memory_bus_bits(static_cast<unsigned>(bus_bits));
  card.set_memory_clock_mhz(kind.dram_gb_per_s * 4000 / card.memory_bus_bits());
  card.set_memory_mib(static_cast<unsigned>(rating.memory_gib.value_or(80) * 1024));
  card.set_ecc_enabled(section.flag("ecc").value_or(true));
}

void read_power(const TomlSection& section, const peaks::Rating& rating, NodeKind& kind) {
  kind.power_w = section.number("power_w", 1, 1e4).value_or(rating.power_w.value_or(700));
  kind.sound = sound_card(rating, kind.power_w, kind.dram_gb_per_s);
  pb::Gpu& card = kind.card;
  const std::optional<double> limit_w = section.number("power_limit_w", 1, 1e4);
  if (limit_w || !kind.sound.settles_unflagged) {
    card.set_default_power_limit_w(kind.power_w);
    card.set_power_limit_w(limit_w.value_or(kind.power_w));
  }
  if (rating.links.c2c && rating.links.sxm) {
    // A GB200 module has 2500 W for its processor and two GPUs of 1200 W. A GH200 has one GPU.
    card.set_default_module_power_limit_w((kind.cc >= 100 ? 2 : 1) * kind.power_w + 100);
    card.set_module_power_limit_w(card.default_module_power_limit_w());
  }
  if (card.model().find("GeForce") == std::string::npos) {
    card.set_application_clock_mhz(card.max_clock_mhz());
    card.set_default_application_clock_mhz(card.max_clock_mhz());
  }
}

void read_host_link(const TomlSection& section, const peaks::Links& links, NodeKind& kind) {
  const auto at_most = [&](const char* key, int most, int usual) {
    return static_cast<unsigned>(section.integer(key, 1, most).value_or(usual));
  };
  const int own_generation = links.c2c ? 4
                                       : links.pcie_generation.value_or(kind.cc >= 90   ? 5
                                                                        : kind.cc >= 80 ? 4
                                                                                        : 3);
  pb::Gpu& card = kind.card;
  card.set_c2c(links.c2c);
  card.set_max_pcie_generation(at_most("pcie_generation", own_generation, own_generation));
  card.set_max_pcie_width(at_most("pcie_width", 16, links.pcie_width.value_or(16)));
  // Processors stop at Gen 5, so a Gen 6 card has that speed only as far as its switch.
  kind.host_pcie_generation = std::min(card.max_pcie_generation(), at_most("host_pcie_generation", 6, 5));
  kind.host_pcie_width = std::min(card.max_pcie_width(), at_most("host_pcie_width", 16, 16));
  if (section.flag("hidden_bridges").value_or(false) || links.c2c) return;
  card.set_host_pcie_generation(kind.host_pcie_generation);
  card.set_host_pcie_width(kind.host_pcie_width);
}

int read_nvlinks(const TomlSection& section, const peaks::Rating& rating, bool built_in,
                 const NodeKind& kind) {
  if (const auto given = section.integer("nvlinks", 0, max_nvlinks)) {
    if (*given > 0 && !kind.slices.empty())
      section.refuse("nvlinks", "MIG turns the NVLinks off; leave 'nvlinks' out");
    return static_cast<int>(*given);
  }
  // One card that is passed through to a virtual machine has none.
  if (kind.gpus == 1 || !kind.slices.empty()) return 0;
  // Cards with GDDR have them only where a bridge is fitted.
  if (!rating.memory_type.empty() && !rating.memory_type.starts_with("HBM")) return 0;
  if (built_in || rating.links.nvlinks) return rating.links.nvlinks.value_or(0);
  return kind.cc >= 90 ? 18 : kind.cc >= 80 ? 12 : 6;
}

}  // namespace

NodeKind read_node_kind(const TomlSection& section, const std::vector<peaks::Table>& tables) {
  section.allow({"hosts",
                 "gpus",
                 "model",
                 "cc",
                 "sms",
                 "clock_mhz",
                 "rates",
                 "dram_gb_per_s",
                 "power_w",
                 "power_limit_w",
                 "driver",
                 "vbios",
                 "ecc",
                 "mig",
                 "pcie_generation",
                 "pcie_width",
                 "host_pcie_generation",
                 "host_pcie_width",
                 "hidden_bridges",
                 "container",
                 "nvlinks",
                 "network_gbit_per_s",
                 "ports",
                 "nvlink_domain",
                 "nccl"});
  const peaks::Rating rating = rate_model(section, tables);
  NodeKind kind{
      .gpus = static_cast<int>(section.require("gpus", section.integer("gpus", 1, max_gpus_per_node))),
      .cc = rating.cc.value_or(0),
      .driver = section.text("driver").value_or("580.95.05"),
      .container = section.flag("container").value_or(false),
      .network_gbit_per_s = section.number("network_gbit_per_s", 0.001, 1e5).value_or(400),
      .ports = static_cast<int>(section.integer("ports", 1, max_ports).value_or(2)),
      .nvlink_domain = static_cast<int>(section.integer("nvlink_domain", 1, 1024).value_or(0)),
      .nccl = section.text("nccl").value_or("2.28.9")};
  pb::Gpu& card = kind.card;
  card.set_model(rating.model);
  card.set_cc(peaks::cc_text(kind.cc));
  card.set_vbios(section.text("vbios").value_or("96.00.74.00.01"));
  const std::optional<std::int64_t> sms = section.integer("sms", 1, 4096);
  card.set_sms(static_cast<unsigned>(sms ? *sms : section.require("sms", rating.sms)));
  read_pipes(section, rating, kind);
  read_memory(section, rating, kind);
  read_power(section, rating, kind);
  read_host_link(section, rating.links, kind);

  const std::vector<std::string> profiles = section.texts("mig");
  try {
    kind.slices = cut_into_slices(card, profiles);
  } catch (const InputError& error) {
    section.refuse("mig", error.what());
  }
  kind.nvlinks = read_nvlinks(section, rating,
                              tables.front().rate({.name = rating.model, .cc = rating.cc}).listed, kind);
  if (kind.nvlink_domain > 0 && kind.nvlinks == 0)
    section.refuse("nvlink_domain", "these cards have no NVLinks, so they cannot be in a domain");
  return kind;
}

}  // namespace fleetpeak::worker
