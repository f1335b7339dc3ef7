#include "worker/gpu/card_state.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "catalog/unread.h"
#include "worker/gpu/nvlinks.h"
#include "worker/gpu/nvml.h"

namespace fleetpeak::worker {
namespace {

constexpr unsigned busy_percent = 50;
constexpr unsigned most_c2c_links = 64;
// Before it, the call for the fabric's health is absent or crashes.
constexpr int first_driver_with_fabric_health = 550;

std::string cluster_name(const std::array<unsigned char, 16>& bytes) {
  if (std::ranges::count(bytes, 0) == std::ssize(bytes)) return {};
  const auto part = [&](int from, int to) { return fmt::join(bytes.begin() + from, bytes.begin() + to, ""); };
  return fmt::format("{:02x}-{:02x}-{:02x}-{:02x}-{:02x}", part(0, 4), part(4, 6), part(6, 8), part(8, 10),
                     part(10, 16));
}

void take_fabric_health(const nvml::FabricInfo& info, pb::Fabric& fabric) {
  // Each of these is 0 where it is not known, 1 where it holds and 2 where it does not.
  const auto [degraded, rerouting, unhealthy, timed_out] =
      std::array{info.health & 3, info.health >> 2 & 3, info.health >> 4 & 3, info.health >> 6 & 3};
  // 1 is a right configuration, and each higher number a kind of wrong one.
  const unsigned configuration = info.health >> 8 & 0xf;
  if (degraded != 0 || info.summary != 0)
    fabric.set_degraded(degraded == 1 || info.summary == nvml::fabric_limited);
  if (unhealthy != 0 || info.summary != 0)
    fabric.set_unhealthy(unhealthy == 1 || info.summary == nvml::fabric_unhealthy);
  if (rerouting != 0 || timed_out != 0) fabric.set_recovering(rerouting == 1 || timed_out == 1);
  if (configuration != 0) fabric.set_misconfigured(configuration > 1);
}

class CardReader {
 public:
  CardReader(nvml::Handle card, pb::Inspection& part)
      : card_(card), part_(part), state_(*part.add_cards()), counters_(*state_.mutable_counters()) {}

  void read(int driver, bool with_inforom) {
    if (const auto pci = nvml::get(nvml::nvmlDeviceGetPciInfo_v3, card_))
      state_.set_pci_bus_id(nvml::bus_id_of(*pci));
    state_.set_uuid(nvml::get_text(nvml::nvmlDeviceGetUUID, card_));
    read_recovery();
    read_memory();
    read_repairs();
    read_clocks();
    read_cooling();
    read_links();
    read_fabric(driver);
    if (!with_inforom) return;
    const int status = nvml::call(nvml::nvmlDeviceValidateInforom, card_);
    if (status == nvml::corrupted_inforom || answered("the infoROM", status))
      state_.set_inforom_corrupt(status == nvml::corrupted_inforom);
  }

 private:
  /// With no `what`, it is usual for a card to lack the reading.
  bool answered(const char* what, int status) {
    if (status == nvml::reset_required && state_.recovery() <= pb::NO_ACTION) state_.set_recovery(pb::RESET);
    if (status == nvml::success || what == nullptr) return status == nvml::success;
    if (status == nvml::unknown_error) {
      if (std::ranges::count(state_.failed_queries(), what) == 0) state_.add_failed_queries(what);
      return false;
    }
    add_unread(part_, what,
               status == nvml::no_permission        ? "only root may read it"
               : status == nvml::function_not_found ? "the driver is too old"
               : status == nvml::not_supported      ? "the card or its driver does not give it"
                                                    : nvml::error_text(status));
    return false;
  }

  template <typename Value>
  std::optional<Value> ask(const char* what, auto symbol, auto... arguments) {
    Value value{};
    return answered(what, nvml::call(symbol, card_, arguments..., &value)) ? std::optional(value)
                                                                           : std::nullopt;
  }

  std::optional<std::uint64_t> field(const char* what, unsigned id, unsigned scope = 0) {
    nvml::FieldValue value{.field = id, .scope = scope};
    nvml::fill_fields(card_, {&value, 1});
    // A driver gives one of several errors for a field that is newer than itself.
    const bool is_telling = value.status == nvml::success || value.status == nvml::no_permission ||
                            value.status == nvml::reset_required;
    answered(what, is_telling ? value.status : nvml::not_supported);
    return nvml::value_of(value);
  }

  void read_recovery() {
    constexpr std::array actions{pb::NO_ACTION, pb::RESET, pb::REBOOT, pb::DRAIN_P2P, pb::DRAIN_AND_RESET};
    // An action that is newer than this list is still a call for one.
    if (const auto action = field(unread::recovery, nvml::recovery_action_field))
      state_.set_recovery(*action < actions.size() ? actions.at(*action) : pb::RESET);
  }

  void read_memory() {
    const auto errors = [&](int kind, int period) {
      return ask<unsigned long long>("ECC errors", nvml::nvmlDeviceGetTotalEccErrors, kind, period);
    };
    if (const auto count = errors(nvml::corrected_errors, nvml::lifetime))
      counters_.set_corrected_errors(*count);
    if (const auto count = errors(nvml::uncorrected_errors, nvml::lifetime))
      counters_.set_uncorrected_errors(*count);
    if (const auto count = errors(nvml::uncorrected_errors, nvml::since_driver_load))
      counters_.set_uncorrected_since_reset(*count);
    const auto single = field(nullptr, nvml::retired_single_bit_field);
    const auto twofold = field(nullptr, nvml::retired_double_bit_field);
    if (single && twofold) {
      counters_.set_retired_pages(*single + *twofold);
      if (const auto pending = ask<int>(nullptr, nvml::nvmlDeviceGetRetiredPagesPendingStatus))
        state_.set_remap_pending(*pending != 0);
    }
    unsigned corrected = 0;
    unsigned uncorrected = 0;
    unsigned pending = 0;
    if (const auto failed = ask<unsigned>(single ? nullptr : "remapped rows", nvml::nvmlDeviceGetRemappedRows,
                                          &corrected, &uncorrected, &pending)) {
      counters_.set_remapped_rows(std::uint64_t{corrected} + uncorrected);
      state_.set_uncorrectable_rows(uncorrected);
      state_.set_remap_pending(state_.remap_pending() || pending != 0);
      state_.set_remap_failed(*failed != 0);
    }
  }

  void read_repairs() {
    if (const auto sram = ask<nvml::SramErrors>("the SRAM threshold", nvml::nvmlDeviceGetSramEccErrorStatus))
      state_.set_sram_threshold_exceeded(sram->threshold_exceeded != 0);
    if (const auto repairs = ask<nvml::Repairs>("pending repairs", nvml::nvmlDeviceGetRepairStatus))
      state_.set_repair_pending(repairs->channel_pending != 0 || repairs->tpc_pending != 0);
    if (const auto memory = ask<nvml::UnrepairableMemory>("unrepairable memory",
                                                          nvml::nvmlDeviceGetUnrepairableMemoryFlag_v1))
      state_.set_unrepairable_memory(memory->flag != 0);
  }

  void read_clocks() {
    if (const auto reasons = ask<unsigned long long>("what limits the clock",
                                                     nvml::nvmlDeviceGetCurrentClocksThrottleReasons)) {
      state_.set_power_brake((*reasons & nvml::power_brake_reason) != 0);
      state_.set_thermal_limit((*reasons & nvml::thermal_reasons) != 0);
      state_.set_hardware_slowdown((*reasons & nvml::hardware_slowdown_reason) != 0);
    }
    constexpr const char* what = "time spent throttled";
    if (const auto ns = field(what, nvml::power_cap_time_field)) counters_.set_power_cap_us(*ns / 1000);
    if (const auto ns = field(what, nvml::thermal_limit_time_field))
      counters_.set_thermal_limit_us(*ns / 1000);
    if (const auto ns = field(what, nvml::hardware_thermal_time_field))
      counters_.set_hardware_thermal_us(*ns / 1000);
    if (const auto ns = field(what, nvml::power_brake_time_field)) counters_.set_power_brake_us(*ns / 1000);
    if (const auto mj = ask<unsigned long long>(nullptr, nvml::nvmlDeviceGetTotalEnergyConsumption))
      counters_.set_energy_j(*mj / 1000);
    if (const auto use = ask<nvml::Utilization>(nullptr, nvml::nvmlDeviceGetUtilizationRates)) {
      state_.set_busy(use->gpu >= busy_percent);
    } else if (const auto processes = nvml::compute_processes(card_)) {
      state_.set_busy(!processes->empty());
    }
  }

  void read_cooling() {
    const auto degrees =
        ask<unsigned>("the temperature", nvml::nvmlDeviceGetTemperature, nvml::die_temperature);
    if (degrees) state_.set_temp_c(static_cast<int>(*degrees));
    // A card whose memory has no sensor may answer 0.
    if (const auto memory = field(nullptr, nvml::memory_temperature_field); memory > 0U)
      state_.set_memory_temp_c(static_cast<int>(*memory));
    if (const auto margin = ask<nvml::Margin>(nullptr, nvml::nvmlDeviceGetMarginTemperature)) {
      state_.set_margin_c(margin->degrees);
    } else if (const auto limit = ask<unsigned>(nullptr, nvml::nvmlDeviceGetTemperatureThreshold,
                                                nvml::highest_operating_temperature);
               degrees && limit > 0U) {
      state_.set_margin_c(static_cast<int>(*limit) - state_.temp_c());
    }
    if (unsigned percent = 0; nvml::call(nvml::nvmlDeviceGetFanSpeed, card_, &percent) == nvml::unknown_error)
      state_.add_failed_queries("the fan's speed");
  }

  void read_links() {
    if (const auto width = ask<unsigned>(nullptr, nvml::nvmlDeviceGetCurrPcieLinkWidth))
      state_.set_pcie_width(*width);
    if (const auto replays = ask<unsigned>("PCIe replays", nvml::nvmlDeviceGetPcieReplayCounter))
      counters_.set_pcie_replays(*replays);
    if (!inspect_nvlinks(card_, state_)) {
      add_unread(part_, "NVLinks", "the driver tells of none");
    } else if (!counters_.has_nvlink_errors() && state_.nvlinks_up() > 0) {
      add_unread(part_, "NVLink errors", "the card or its driver does not give them");
    }
    const auto links = static_cast<unsigned>(
        std::min<std::uint64_t>(field(nullptr, nvml::c2c_links_field).value_or(0), most_c2c_links));
    if (links > 0) state_.set_c2c_links(links);
    for (unsigned link = 0; link < links; ++link) {
      if (const auto up = field("NVLink-C2C's state", nvml::c2c_state_field, link))
        state_.set_c2c_links_down(state_.c2c_links_down() + (*up == 0 ? 1 : 0));
      if (const auto errors = field("NVLink-C2C's errors", nvml::c2c_errors_field, link))
        counters_.set_c2c_errors(counters_.c2c_errors() + *errors);
    }
  }

  std::optional<nvml::FabricInfo> ask_fabric(int driver) {
    if (driver >= first_driver_with_fabric_health) {
      for (const unsigned version : {nvml::fabric_info_v3, nvml::fabric_info_v2}) {
        nvml::FabricInfo info{.version = version};
        if (nvml::call(nvml::nvmlDeviceGetGpuFabricInfoV, card_, &info) == nvml::success) return info;
      }
    }
    const auto membership = ask<nvml::FabricMembership>(nullptr, nvml::nvmlDeviceGetGpuFabricInfo);
    return membership ? std::optional(nvml::FabricInfo{.membership = *membership}) : std::nullopt;
  }

  void read_fabric(int driver) {
    const std::optional<nvml::FabricInfo> info = ask_fabric(driver);
    if (!info || info->membership.state == 0) return;
    const nvml::FabricMembership& membership = info->membership;
    if (membership.state == nvml::fabric_completed && membership.status == nvml::not_supported) return;
    pb::Fabric& fabric = *state_.mutable_fabric();
    fabric.set_ready(membership.state == nvml::fabric_completed);
    if (!fabric.ready()) return;
    if (membership.status != nvml::success) fabric.set_error(nvml::error_text(membership.status));
    fabric.set_clique(membership.clique);
    fabric.set_cluster(cluster_name(membership.cluster));
    take_fabric_health(*info, fabric);
  }

  nvml::Handle card_;
  pb::Inspection& part_;
  pb::CardState& state_;
  pb::Counters& counters_;
};

}  // namespace

void inspect_cards(const InspectionSink& send, bool with_inforom) {
  if (const std::optional<std::string> error = nvml::start()) {
    pb::Inspection part;
    add_unread(part, "the cards' state", *error);
    return send(part);
  }
  const int driver = std::atoi(nvml::get_text(nvml::nvmlSystemGetDriverVersion).c_str());
  const unsigned count = nvml::get(nvml::nvmlDeviceGetCount_v2).value_or(0);
  std::vector<std::jthread> readers;
  readers.reserve(count);
  for (unsigned index = 0; index < count; ++index) {
    readers.emplace_back([&, index] {
      // The inventory says why a card cannot be reached.
      const std::optional<nvml::Handle> card = nvml::get(nvml::nvmlDeviceGetHandleByIndex_v2, index);
      if (!card) return;
      pb::Inspection part;
      CardReader(*card, part).read(driver, with_inforom);
      send(part);
    });
  }
}

}  // namespace fleetpeak::worker
