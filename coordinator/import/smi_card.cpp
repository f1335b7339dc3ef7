// From nvidia-smi's names for a card's readings to ours. Each lookup has the text's name, then the XML's.
#include <fmt/format.h>

#include <charconv>
#include <cmath>

#include "common/input.h"
#include "coordinator/import/smi.h"
#include "logs/digest.h"

namespace fleetpeak::coordinator {
namespace {

using Names = std::initializer_list<std::string>;

constexpr unsigned busy_percent = 50;

class SmiValues {
 public:
  explicit SmiValues(const SmiCard& card) : values_(card.values) {}

  /// Empty where the card gives no answer.
  std::string text(Names names) const {
    for (const std::string& name : names) {
      const auto found = values_.find(name);
      if (found != values_.end() && is_answer(lowercase(found->second))) return found->second;
    }
    return {};
  }

  template <typename Number>
  std::optional<Number> number(Names names) const {
    const std::string said = text(names);
    Number value{};
    return std::from_chars(said.data(), said.data() + said.size(), value).ec == std::errc()
               ? std::optional(value)
               : std::nullopt;
  }

  std::optional<bool> flag(Names names) const {
    const std::string said = lowercase(text(names));
    if (said == "yes" || said == "true" || said == "active" || said == "enabled") return true;
    if (said == "no" || said == "false" || said == "not active" || said == "disabled") return false;
    return std::nullopt;
  }

  /// Of those that it gives.
  std::optional<std::uint64_t> sum(Names names) const {
    std::optional<std::uint64_t> total;
    for (const std::string& name : names) {
      if (const auto count = number<std::uint64_t>({name})) total = total.value_or(0) + *count;
    }
    return total;
  }

  std::optional<bool> any(Names names) const {
    std::optional<bool> result;
    for (const std::string& name : names) result = std::max(result, flag({name}));
    return result;
  }

  /// "[N/A]", "Insufficient Permissions": why it gives none. Empty if the name is not there.
  std::string excuse(Names names) const {
    for (const std::string& name : names) {
      if (values_.contains(name)) return values_.at(name);
    }
    return {};
  }

 private:
  static bool is_answer(const std::string& said) {
    for (const char* excuse : {"n/a", "not supported", "permissions", "deprecated", "unknown error", "err!",
                               "gpu is lost", "requires reset", "redacted"}) {
      if (said.find(excuse) != std::string::npos && said.size() < 64 &&
          !std::isdigit(static_cast<unsigned char>(said[0])))
        return false;
    }
    return !said.empty();
  }

  const std::map<std::string, std::string>& values_;
};

std::optional<std::uint64_t> corrected_in(const SmiValues& smi, const std::string& period) {
  return smi.sum({period + "/sram correctable", period + "/dram correctable", period + "/single bit/total",
                  period + "/sram_correctable", period + "/dram_correctable", period + "/single_bit/total"});
}

std::optional<std::uint64_t> uncorrected_in(const SmiValues& smi, const std::string& period) {
  return smi.sum({period + "/sram uncorrectable", period + "/sram uncorrectable parity",
                  period + "/sram uncorrectable sec-ded", period + "/dram uncorrectable",
                  period + "/double bit/total", period + "/sram_uncorrectable",
                  period + "/sram_uncorrectable_parity", period + "/sram_uncorrectable_secded",
                  period + "/dram_uncorrectable", period + "/double_bit/total"});
}

std::optional<bool> reason_holds(const SmiValues& smi, const std::string& in_text,
                                 const std::string& in_xml) {
  // The text has the same names again among its counters, where no value is a flag.
  return smi.flag({in_text, "clocks_event_reason_" + in_xml, "clocks_throttle_reason_" + in_xml});
}

void read_smi_recovery(const SmiValues& smi, const SmiCard& card, pb::CardState& state) {
  const std::string action = smi.text({"gpu recovery action", "gpu_recovery_action"});
  const std::optional<bool> reset = smi.flag({"reset required", "reset_required"});
  if (!action.empty()) {
    // An action that is newer than ours is still a call for one.
    const pb::Recovery named = logs::recovery_named(action);
    state.set_recovery(named == pb::RECOVERY_UNSPECIFIED ? pb::RESET : named);
  } else if (reset) {
    state.set_recovery(pb::NO_ACTION);
  }
  if (state.recovery() > pb::NO_ACTION) return;
  if (smi.flag({"drain and reset recommended", "drain_and_reset_recommended"}) == true)
    state.set_recovery(pb::DRAIN_AND_RESET);
  if (reset == true || card.asks_for_reset) state.set_recovery(pb::RESET);
}

void read_smi_memory(const SmiValues& smi, pb::CardState& state) {
  pb::Counters& counters = *state.mutable_counters();
  if (const auto count = corrected_in(smi, "aggregate")) counters.set_corrected_errors(*count);
  if (const auto count = uncorrected_in(smi, "aggregate")) counters.set_uncorrected_errors(*count);
  if (const auto count = uncorrected_in(smi, "volatile")) counters.set_uncorrected_since_reset(*count);
  if (const auto rows = smi.sum({"remapped rows/correctable error", "remapped rows/uncorrectable error",
                                 "remapped_row_corr", "remapped_row_unc"}))
    counters.set_remapped_rows(*rows);
  if (const auto rows = smi.number<unsigned>({"remapped rows/uncorrectable error", "remapped_row_unc"}))
    state.set_uncorrectable_rows(*rows);
  if (const auto pages =
          smi.sum({"retired pages/single bit ecc", "retired pages/double bit ecc",
                   "multiple_single_bit_retirement/retired_count", "double_bit_retirement/retired_count"}))
    counters.set_retired_pages(*pages);
  if (const auto pending =
          smi.any({"remapped rows/pending", "pending page blacklist", "retired pages/pending",
                   "remapped_row_pending", "pending_blacklist", "pending_retirement"}))
    state.set_remap_pending(*pending);
  if (const auto failed = smi.flag({"remapping failure occurred", "remapped_row_failure"}))
    state.set_remap_failed(*failed);
  if (const auto pending = smi.any(
          {"channel repair pending", "tpc repair pending", "channel_repair_pending", "tpc_repair_pending"}))
    state.set_repair_pending(*pending);
  if (const auto flag = smi.flag({"sram threshold exceeded", "sram_threshold_exceeded"}))
    state.set_sram_threshold_exceeded(*flag);
  if (const auto flag = smi.flag({"unrepairable memory", "unrepairable_memory"}))
    state.set_unrepairable_memory(*flag);
}

void read_smi_clocks(const SmiValues& smi, pb::CardState& state) {
  if (const auto on = reason_holds(smi, "hw power brake slowdown", "hw_power_brake_slowdown"))
    state.set_power_brake(*on);
  if (const auto on = reason_holds(smi, "hw slowdown", "hw_slowdown")) state.set_hardware_slowdown(*on);
  if (const auto on = std::max(reason_holds(smi, "hw thermal slowdown", "hw_thermal_slowdown"),
                               reason_holds(smi, "sw thermal slowdown", "sw_thermal_slowdown")))
    state.set_thermal_limit(*on);
  const auto time_at = [&](const std::string& in_text, const std::string& in_xml) {
    return smi.number<std::uint64_t>(
        {"clocks event reasons counters/" + in_text, "clocks_event_reasons_counters_" + in_xml});
  };
  pb::Counters& counters = *state.mutable_counters();
  if (const auto us = time_at("sw power capping", "sw_power_cap")) counters.set_power_cap_us(*us);
  if (const auto us = time_at("sw thermal slowdown", "sw_therm_slowdown")) counters.set_thermal_limit_us(*us);
  if (const auto us = time_at("hw thermal slowdown", "hw_therm_slowdown"))
    counters.set_hardware_thermal_us(*us);
  if (const auto us = time_at("hw power braking", "hw_power_brake")) counters.set_power_brake_us(*us);
  if (const auto percent = smi.number<unsigned>({"utilization/gpu", "gpu_util"}))
    state.set_busy(*percent >= busy_percent);
}

void read_smi_cooling(const SmiValues& smi, pb::CardState& state) {
  if (const auto degrees = smi.number<std::int16_t>({"gpu current temp", "gpu_temp"}))
    state.set_temp_c(*degrees);
  if (const auto degrees = smi.number<std::int16_t>({"memory current temp", "memory_temp"}); degrees > 0)
    state.set_memory_temp_c(*degrees);
  // T.Limit is the margin itself. The thresholds that are given in its terms are offsets from zero.
  if (const auto margin =
          smi.number<std::int16_t>({"gpu t.limit temp", "gpu current t.limit temp", "gpu_temp_tlimit"})) {
    state.set_margin_c(*margin);
  } else if (const auto limit =
                 smi.number<std::int16_t>({"gpu max operating temp", "gpu_temp_max_gpu_threshold"});
             limit > 0 && state.has_temp_c()) {
    state.set_margin_c(*limit - state.temp_c());
  }
}

void read_smi_fabric(const SmiValues& smi, pb::CardState& state) {
  const std::string progress = lowercase(smi.text({"fabric/state"}));
  if (progress.empty() || lowercase(smi.excuse({"fabric/status"})) == "not supported") return;
  pb::Fabric& fabric = *state.mutable_fabric();
  fabric.set_ready(progress.starts_with("complete"));
  if (!fabric.ready()) return;
  const std::string status = smi.excuse({"fabric/status"});
  if (const std::string said = lowercase(status);
      !said.empty() && said != "n/a" && said.find("success") == std::string::npos)
    fabric.set_error(status);
  if (const auto clique = smi.number<unsigned>({"fabric/cliqueid"})) fabric.set_clique(*clique);
  if (const std::string cluster = smi.text({"fabric/clusteruuid"});
      cluster.find_first_not_of("0-") != std::string::npos)
    fabric.set_cluster(cluster);
  const std::string summary = lowercase(smi.text({"health/summary"}));
  const std::string bandwidth = lowercase(smi.text({"health/bandwidth"}));
  const std::string configuration =
      lowercase(smi.text({"incorrect configuration", "incorrect_configuration"}));
  if (const auto route = smi.flag({"route unhealthy", "route_unhealthy"}); route || !summary.empty())
    fabric.set_unhealthy(route == true || summary == "unhealthy");
  if (!bandwidth.empty() || !summary.empty())
    fabric.set_degraded(bandwidth == "degraded" || summary.starts_with("limited"));
  if (const auto on = smi.any({"route recovery in progress", "access timeout recovery",
                               "route_recovery_in_progress", "access_timeout_recovery"}))
    fabric.set_recovering(*on);
  if (!configuration.empty())
    fabric.set_misconfigured(configuration != "none" && configuration != "false" && configuration != "no");
}

void list_unread(const SmiValues& smi, const pb::CardState& state, pb::Inspection& inspection) {
  const auto note = [&](bool read, const char* what, Names names) {
    if (read) return;
    const std::string excuse = smi.excuse(names);
    add_unread(
        inspection, what,
        excuse.empty() ? "the recording does not have it" : fmt::format("nvidia-smi says \"{}\"", excuse));
  };
  const pb::Counters& counters = state.counters();
  note(state.recovery() != pb::RECOVERY_UNSPECIFIED, "the recovery action",
       {"gpu recovery action", "gpu_recovery_action"});
  note(
      counters.has_uncorrected_since_reset(), "ECC errors",
      {"dram uncorrectable", "dram_uncorrectable", "volatile/double bit/total", "volatile/double_bit/total"});
  note(counters.has_remapped_rows() || counters.has_retired_pages(), "remapped rows",
       {"remapped rows", "remapped_rows"});
  note(state.has_sram_threshold_exceeded(), "the SRAM threshold",
       {"sram threshold exceeded", "sram_threshold_exceeded"});
  note(state.has_repair_pending(), "pending repairs", {"channel repair pending", "channel_repair_pending"});
  note(state.has_unrepairable_memory(), "unrepairable memory",
       {"unrepairable memory", "unrepairable_memory"});
  note(state.has_power_brake(), "what limits the clock", {"hw power brake slowdown"});
  note(state.has_temp_c(), "the temperature", {"gpu current temp", "gpu_temp"});
}

}  // namespace

void describe_card(const SmiCard& card, pb::Gpu& gpu) {
  const SmiValues smi(card);
  pb::Gpu told;
  told.set_pci_bus_id(card.bus_id);
  told.set_model(smi.text({"product name", "product_name"}));
  told.set_uuid(smi.text({"gpu uuid", "uuid"}));
  told.set_serial(smi.text({"serial number", "serial"}));
  told.set_vbios(smi.text({"vbios version", "vbios_version"}));
  if (const auto on = smi.flag({"ecc mode/current", "current_ecc"})) told.set_ecc_enabled(*on);
  if (const auto on = smi.flag({"gpu c2c mode", "c2c_mode"})) told.set_c2c(*on);
  if (const auto most = smi.number<std::uint8_t>({"pcie generation/max", "max_link_gen"}))
    told.set_max_pcie_generation(*most);
  if (const auto most = smi.number<std::uint8_t>({"link width/max", "max_link_width"}))
    told.set_max_pcie_width(*most);
  // The card's own come before its module's.
  if (const auto watts = smi.number<double>(
          {"current power limit", "enforced power limit", "current_power_limit", "enforced_power_limit"}))
    told.set_power_limit_w(*watts);
  if (const auto watts = smi.number<double>({"default power limit", "default_power_limit"}))
    told.set_default_power_limit_w(*watts);
  pb::CardState memory;
  read_smi_memory(smi, memory);
  if (memory.counters().has_remapped_rows())
    told.set_remapped_rows(static_cast<unsigned>(memory.counters().remapped_rows()));
  if (memory.has_remap_pending()) told.set_remap_pending(memory.remap_pending());
  if (memory.has_remap_failed()) told.set_remap_failed(memory.remap_failed());
  gpu.clear_obstacle();
  gpu.MergeFrom(told);
  if (card.lost.empty()) return;
  gpu.mutable_obstacle()->set_cause(pb::Skip::DIED);
  gpu.mutable_obstacle()->set_reason(fmt::format("nvidia-smi says \"{}\"", card.lost));
}

pb::CardState state_of(const SmiCard& card, pb::Inspection& inspection) {
  const SmiValues smi(card);
  pb::CardState state;
  state.set_pci_bus_id(card.bus_id);
  state.set_uuid(smi.text({"gpu uuid", "uuid"}));
  read_smi_recovery(smi, card, state);
  read_smi_memory(smi, state);
  read_smi_clocks(smi, state);
  read_smi_cooling(smi, state);
  read_smi_fabric(smi, state);
  if (const auto width = smi.number<std::uint8_t>({"link width/current", "current_link_width"}))
    state.set_pcie_width(*width);
  if (const auto replays = smi.number<std::uint64_t>({"replays since reset", "replay_counter"}))
    state.mutable_counters()->set_pcie_replays(*replays);
  if (lowercase(smi.excuse({"inforom version/image version", "img_version"})).find("corrupt") !=
      std::string::npos)
    state.set_inforom_corrupt(true);
  if (card.lost.empty()) *state.mutable_failed_queries() = {card.failed.begin(), card.failed.end()};
  if (card.lost.empty()) list_unread(smi, state, inspection);
  return state;
}

}  // namespace fleetpeak::coordinator
