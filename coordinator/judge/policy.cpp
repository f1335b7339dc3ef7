#include "coordinator/judge/policy.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "catalog/tests.h"
#include "common/input.h"
#include "common/toml_section.h"
#include "coordinator/words.h"

namespace fleetpeak::coordinator {
namespace {

struct Setting {
  const char* key;
  double Limits::*member;
  double least, most;
};

constexpr std::array<Setting, 57> all_settings{{
    {"warn", &Limits::warn, 0.001, 1},
    {"fail", &Limits::fail, 0.001, 1},
    {"rate_warn", &Limits::rate_warn, 0.001, 1},
    {"rate_fail", &Limits::rate_fail, 0.001, 1},
    // Workers keep the figures of only those SMs that are this far out.
    {"slow_sm", &Limits::slow_sm, 0.005, 1},
    {"healthy_share", &Limits::healthy_share, 0, 1.5},
    {"healthy_rate", &Limits::healthy_rate, 0.01, 1},
    {"settling", &Limits::settling, 0, 0.99},
    {"sparse_clock", &Limits::sparse_clock, 0.01, 1},
    {"clearance", &Limits::clearance, 0, 100},
    {"widest_gap", &Limits::widest_gap, 0.001, 1},
    {"least_capped_clock", &Limits::least_capped_clock, 0, 1},
    {"unexplained_clock_fail", &Limits::unexplained_clock_fail, 0.001, 1},
    {"least_peers", &Limits::least_peers, 2, 1e6},
    {"assumed_spread", &Limits::assumed_spread, 0, 1},
    {"flag_share", &Limits::flag_share, 0.001, 1},
    {"at_cap_power", &Limits::at_cap_power, 0, 2},
    {"power_limit_w", &Limits::power_limit_w, 0, 1e4},
    {"reported_clock_error", &Limits::reported_clock_error, 0, 0.9},
    {"pcie_width", &Limits::pcie_width, 0, 32},
    {"busy_event_ratio", &Limits::busy_event_ratio, 1, 1e3},
    {"impossible_share", &Limits::impossible_share, 1, 1e3},
    {"impossible_peak_share", &Limits::impossible_peak_share, 1, 1e3},
    {"implausible_factor", &Limits::implausible_factor, 1, 1e6},
    {"corrected_errors", &Limits::corrected_errors, 0, 1e12},
    {"few_wrong_sms", &Limits::few_wrong_sms, 1, 1e6},
    {"like_nodes_share", &Limits::like_nodes_share, 0.01, 1},
    {"history_days", &Limits::history_days, 0, 36500},
    {"floor_gb_per_s", &Limits::floor_gb_per_s, 0, 1e6},
    {"latency_warn", &Limits::latency_warn, 1.1, 1e6},
    {"latency_fail", &Limits::latency_fail, 1.1, 1e6},
    {"nvlinks", &Limits::nvlinks, 0, 1000},
    {"nvlink_errors", &Limits::nvlink_errors, 0, 1e12},
    {"published_warn", &Limits::published_warn, 0, 1},
    {"published_fail", &Limits::published_fail, 0, 1},
    {"family_warn", &Limits::family_warn, 0, 1},
    {"family_fail", &Limits::family_fail, 0, 1},
    {"least_foreign_share", &Limits::least_foreign_share, 0, 1},
    {"module_power_limit_w", &Limits::module_power_limit_w, 0, 1e5},
    {"pcie_generation", &Limits::pcie_generation, 0, 10},
    {"rdma_ports", &Limits::rdma_ports, 0, 1000},
    {"least_share_of_host_copy", &Limits::least_share_of_host_copy, 0, 1},
    {"corrected_errors_per_minute", &Limits::corrected_errors_per_minute, 1, 1e12},
    {"least_margin_c", &Limits::least_margin_c, 0, 100},
    {"least_steady_margin_c", &Limits::least_steady_margin_c, -100, 100},
    {"hotter_than_neighbours_c", &Limits::hotter_than_neighbours_c, 1, 200},
    {"nvlink_errors_per_second", &Limits::nvlink_errors_per_second, 0.001, 1e12},
    {"nvlink_bit_error_rate", &Limits::nvlink_bit_error_rate, 0, 1},
    {"pcie_replays_per_minute", &Limits::pcie_replays_per_minute, 0, 1e12},
    {"pcie_corrected_errors", &Limits::pcie_corrected_errors, 1, 1e12},
    {"retired_pages", &Limits::retired_pages, 1, 1e12},
    {"uncorrectable_rows", &Limits::uncorrectable_rows, 1, 1e12},
    {"thermal_time_share", &Limits::thermal_time_share, 0.0001, 1},
    {"port_flaps", &Limits::port_flaps, 1, 64},
    {"port_errors_per_hour", &Limits::port_errors_per_hour, 1, 1e12},
    {"line_share", &Limits::line_share, 0, 1},
    {"shared_card_gap", &Limits::shared_card_gap, 0.001, 1},
}};

std::vector<std::pair<double Limits::*, double>> read_settings(const TomlSection& section,
                                                               std::vector<std::string> other_keys) {
  std::vector<std::pair<double Limits::*, double>> settings;
  for (const Setting& setting : all_settings) {
    other_keys.emplace_back(setting.key);
    if (const auto value = section.number(setting.key, setting.least, setting.most)) {
      settings.emplace_back(setting.member, *value);
    }
  }
  section.allow(other_keys);
  for (const auto& [warn, fail] :
       {std::pair("warn", "fail"), std::pair("rate_warn", "rate_fail"),
        std::pair("published_warn", "published_fail"), std::pair("family_warn", "family_fail")}) {
    if (section.has(fail) && section.number(warn, 0, 1) > section.number(fail, 0, 1)) {
      section.refuse(warn, fmt::format("'{}' is above '{}', so nothing would ever warn", warn, fail));
    }
  }
  return settings;
}

bool has_wildcard(const std::string& text) { return text.find_first_of("*?[") != std::string::npos; }

bool selects(const std::vector<std::string>& patterns, const std::string& text) {
  return patterns.empty() || (!text.empty() && std::ranges::any_of(patterns, [&](const std::string& pattern) {
           return fnmatch(pattern.c_str(), text.c_str(), FNM_CASEFOLD) == 0;
         }));
}

}  // namespace

Policy Policy::builtin() {
  constexpr std::string_view text =
#include "configs/policy.toml.inc"
      ;
  constexpr std::string_view xids =
#include "configs/xids.toml.inc"
      ;
  Policy policy;
  policy.overlay(xids, "the built-in Xids");
  policy.overlay(text, "the built-in policy");
  for (Override& entry : policy.overrides_) entry.place.clear();
  policy.defaults_.site_sets_capped_clock = policy.defaults_.site_sets_sizes = false;
  return policy;
}

void Policy::overlay(std::string_view toml, const std::string& source) {
  const TomlSection file = TomlSection::parse(toml, source);
  file.check_version(1);
  file.allow({"version", "default", "override", "xid", "sxid"});
  xids_.overlay(file);
  if (const std::optional<TomlSection> section = file.section("default")) {
    for (const auto& [member, value] : read_settings(*section, {})) defaults_.*member = value;
    defaults_.site_sets_capped_clock |= section->has("least_capped_clock");
    defaults_.site_sets_sizes |= section->has("warn") || section->has("fail");
  }
  for (const TomlSection& section : file.sections("override")) {
    overrides_.push_back({section.texts("model"), section.texts("memory"), section.texts("test"),
                          read_settings(section, {"model", "memory", "test"}), section.place()});
  }
}

void Policy::resolve_models(const peaks::Table& table) {
  for (Override& entry : overrides_) {
    for (const std::string& typed : std::vector(entry.models)) {
      if (has_wildcard(typed)) continue;
      for (std::string& name : table.candidates(typed)) entry.models.push_back(std::move(name));
    }
  }
}

std::vector<std::string> Policy::doubts(const peaks::Table& table) const {
  std::vector<std::string> messages;
  for (const Override& entry : overrides_) {
    if (entry.place.empty()) continue;
    for (const std::string& test : entry.tests) {
      const auto matches = [&](const TestInfo& known) { return selects({test}, known.name); };
      if (std::ranges::any_of(known_tests(), matches)) continue;
      messages.push_back(fmt::format(
          "{}: test '{}' matches no test of fleetpeak's, so it applies only to another tool's figures",
          entry.place, printable(test)));
    }
    for (const std::string& model : entry.models) {
      const auto matches = [&](const std::string& listed) { return selects({model}, listed); };
      if (std::ranges::any_of(table.models(), matches)) continue;
      if (!has_wildcard(model) && !table.candidates(model).empty()) continue;
      messages.push_back(fmt::format(
          "{}: model '{}' matches none in the table, so it applies only to an unlisted GPU of that name",
          entry.place, printable(model)));
    }
  }
  return messages;
}

Limits Policy::limits(const std::string& model, const std::string& memory_type,
                      const std::string& test) const {
  Limits limits = defaults_;
  for (const Override& entry : overrides_) {
    if (selects(entry.models, model) && selects(entry.memory_types, memory_type) &&
        selects(entry.tests, test)) {
      for (const auto& [member, value] : entry.settings) {
        limits.*member = value;
        if (entry.place.empty()) continue;
        limits.site_sets_share |= member == &Limits::healthy_share;
        limits.site_sets_settling |= member == &Limits::settling;
        limits.site_sets_capped_clock |= member == &Limits::least_capped_clock;
        limits.site_sets_sizes |= member == &Limits::warn || member == &Limits::fail;
      }
    }
  }
  return limits;
}

}  // namespace fleetpeak::coordinator
