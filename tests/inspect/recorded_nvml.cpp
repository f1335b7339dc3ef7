// A libnvidia-ml.so.1 that answers as the machine whose `nvidia-smi -q -x` is in $RECORDED_NVML. What that
// output lacks comes from further elements of a card: <nvlinks>, <energy_j>, <inforom_corrupt>, <xid>,
// <sram_needs_root>, and <field id="" scope="" value=""/>. Without <nvlinks>, a card in a fabric has 18.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <pugixml.hpp>
#include <string>
#include <vector>

#include "worker/gpu/nvml_abi.h"

namespace {

namespace nvml = fleetpeak::worker::nvml;
using Card = const pugi::xml_node*;
using Number = std::optional<long long>;

pugi::xml_document recording;
std::vector<pugi::xml_node> cards;

std::string text_at(Card card, const char* path) { return card->first_element_by_path(path).child_value(); }

Number number_at(Card card, const char* path) {
  const std::string text = text_at(card, path);
  if (text == "Yes" || text == "Active" || text == "Enabled") return 1;
  if (text == "No" || text == "Not Active" || text == "Disabled") return 0;
  char* end = nullptr;
  const long long number = std::strtoll(text.c_str(), &end, 10);
  return end == text.c_str() ? Number() : number;
}

template <typename T>
int give(Number number, T* answer, long long times = 1) {
  if (!number) return nvml::not_supported;
  *answer = static_cast<T>(*number * times);
  return nvml::success;
}

int give(const std::string& text, char* answer, unsigned size) {
  if (text.empty() || text == "N/A") return nvml::not_supported;
  std::snprintf(answer, size, "%s", text.c_str());
  return nvml::success;
}

unsigned nvlinks_of(Card card) {
  return static_cast<unsigned>(
      number_at(card, "nvlinks").value_or(text_at(card, "fabric/state") == "Completed" ? 18 : 0));
}

Number link_field(Card card, unsigned field) {
  const bool of_nvlink5 = field > 200 && field < 223;
  if (of_nvlink5 != (text_at(card, "product_architecture") == "Blackwell")) return std::nullopt;
  return field == nvml::nvlink5_error_rate_field ? 0xfff : 0;
}

Number field_of(Card card, unsigned field, unsigned scope) {
#ifdef OLD_DRIVER
  if (field >= 200) return std::nullopt;
#endif
  if (const pugi::xml_node set = card->find_child_by_attribute("field", "id", std::to_string(field).c_str());
      !set.empty() && set.attribute("scope").as_uint() == scope)
    return set.attribute("value").as_llong();
  const auto nanoseconds = [&](const std::string& name) -> Number {
    const Number us =
        number_at(card, ("clocks_event_reasons_counters/clocks_event_reasons_counters_" + name).c_str());
    return us ? Number(*us * 1000) : us;
  };
  const std::string action = text_at(card, "gpu_recovery_action");
  const bool c2c = number_at(card, "c2c_mode") == 1;
  switch (field) {
    case 29:
      return number_at(card, "retired_pages/multiple_single_bit_retirement/retired_count");
    case 30:
      return number_at(card, "retired_pages/double_bit_retirement/retired_count");
    case 74:
      return nanoseconds("sw_power_cap");
    case 82:
      return number_at(card, "temperature/memory_temp");
    case 170:
      return c2c ? Number(5) : Number();
    case 171:
      return 1;
    case 230:
      return action.empty()       ? Number()
             : action == "None"   ? 0
             : action == "Reset"  ? 1
             : action == "Reboot" ? 2
                                  : 4;
    case 231:
      return 0;
    case 269:
      return nanoseconds("sw_therm_slowdown");
    case 270:
      return nanoseconds("hw_therm_slowdown");
    case 271:
      return nanoseconds("hw_power_brake");
    default:
      return (field >= 161 && field <= 163) || (field > 200 && field < 223) ? link_field(card, field)
                                                                            : Number();
  }
}

}  // namespace

extern "C" {

int nvmlInit_v2() {
  if (!recording.load_file(std::getenv("RECORDED_NVML"))) return 9;
  for (const pugi::xml_node& card : recording.first_child().children("gpu")) cards.push_back(card);
  return 0;
}

const char* nvmlErrorString(int /*status*/) { return "an error"; }
int nvmlSystemGetDriverVersion(char* text, unsigned size) {
#ifdef OLD_DRIVER
  return give("535.54.03", text, size);
#else
  return give(recording.first_child().child_value("driver_version"), text, size);
#endif
}
int nvmlDeviceGetCount_v2(unsigned* count) { return give(cards.size(), count); }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, Card* card) {
  *card = &cards[index];
  return 0;
}
int nvmlDeviceGetUUID(Card card, char* text, unsigned size) {
  return give(text_at(card, "uuid"), text, size);
}
int nvmlDeviceGetName(Card card, char* text, unsigned size) {
  return give(text_at(card, "product_name"), text, size);
}
int nvmlDeviceGetSerial(Card card, char* text, unsigned size) {
  return give(text_at(card, "serial"), text, size);
}
int nvmlDeviceGetPciInfo_v3(Card card, nvml::PciInfo* pci) {
  char* next = nullptr;
  pci->domain = static_cast<unsigned>(std::strtoul(card->attribute("id").value(), &next, 16));
  pci->bus = static_cast<unsigned>(std::strtoul(next + 1, &next, 16));
  pci->device = static_cast<unsigned>(std::strtoul(next + 1, nullptr, 16));
  return 0;
}
int nvmlDeviceGetCurrPcieLinkWidth(Card card, unsigned* width) {
  return give(number_at(card, "pci/pci_gpu_link_info/link_widths/current_link_width"), width);
}
int nvmlDeviceGetPcieReplayCounter(Card card, unsigned* count) {
  return give(number_at(card, "pci/replay_counter"), count);
}
int nvmlDeviceGetTemperature(Card card, int /*sensor*/, unsigned* degrees) {
  return give(number_at(card, "temperature/gpu_temp"), degrees);
}
int nvmlDeviceGetTemperatureThreshold(Card card, int /*which*/, unsigned* degrees) {
  return give(number_at(card, "temperature/gpu_temp_max_gpu_threshold"), degrees);
}
int nvmlDeviceGetFanSpeed(Card card, unsigned* percent) {
  return text_at(card, "fan_speed") == "Unknown Error" ? nvml::unknown_error
                                                       : give(number_at(card, "fan_speed"), percent);
}
int nvmlDeviceGetUtilizationRates(Card card, nvml::Utilization* use) {
  return give(number_at(card, "utilization/gpu_util"), &use->gpu);
}
int nvmlDeviceGetTotalEnergyConsumption(Card card, unsigned long long* mj) {
  return give(number_at(card, "energy_j"), mj, 1000);
}
int nvmlDeviceValidateInforom(Card card) {
  return card->child("inforom_corrupt").empty() ? 0 : nvml::corrupted_inforom;
}

int nvmlDeviceGetComputeRunningProcesses_v3(Card card, unsigned* count, nvml::ProcessInfo* found) {
  *count = give(number_at(card, "processes/process_info/pid"), &found->pid) == 0 ? 1 : 0;
  return 0;
}

int nvmlDeviceGetTotalEccErrors(Card card, int uncorrected, int lifetime, unsigned long long* count) {
  Number total;
  for (const pugi::xml_node& counter :
       card->child("ecc_errors").child(lifetime != 0 ? "aggregate" : "volatile")) {
    const Number number =
        std::strstr(counter.name(), uncorrected != 0 ? "_uncorrectable" : "_correctable") != nullptr
            ? number_at(&counter, ".")
            : Number();
    if (number) total = total.value_or(0) + *number;
  }
  return give(total, count);
}

int nvmlDeviceGetRemappedRows(Card card, unsigned* corrected, unsigned* uncorrected, unsigned* pending,
                              unsigned* failed) {
  give(number_at(card, "remapped_rows/remapped_row_corr"), corrected);
  give(number_at(card, "remapped_rows/remapped_row_unc"), uncorrected);
  give(number_at(card, "remapped_rows/remapped_row_pending"), pending);
  return give(number_at(card, "remapped_rows/remapped_row_failure"), failed);
}

int nvmlDeviceGetRetiredPagesPendingStatus(Card card, int* pending) {
  return give(number_at(card, "retired_pages/pending_retirement"), pending);
}

int nvmlDeviceGetCurrentClocksThrottleReasons(Card card, unsigned long long* reasons) {
  *reasons = 0;
  for (const auto& [name, bit] : {std::pair("hw_slowdown", 0x8),
                                  {"sw_thermal_slowdown", 0x20},
                                  {"hw_thermal_slowdown", 0x40},
                                  {"hw_power_brake_slowdown", 0x80}}) {
    if (number_at(card, (std::string("clocks_event_reasons/clocks_event_reason_") + name).c_str()) == 1)
      *reasons |= bit;
  }
  return 0;
}

int nvmlDeviceGetNvLinkState(Card card, unsigned link, int* active) {
  *active = link < nvlinks_of(card) ? 1 : 0;
  return link < 18 && nvlinks_of(card) > 0 ? 0 : nvml::not_supported;
}

int nvmlDeviceGetFieldValues(Card card, int count, nvml::FieldValue* values) {
  for (nvml::FieldValue* value = values; value < values + count; ++value) {
    value->type = 3;
    value->status = give(field_of(card, value->field, value->scope), &value->widest);
  }
  return 0;
}

int nvmlDeviceGetGpuFabricInfo(Card card, nvml::FabricMembership* fabric) {
  const std::string state = text_at(card, "fabric/state");
  fabric->state = state == "Completed" ? 3 : state == "In Progress" ? 2 : 0;
  fabric->status = text_at(card, "fabric/status") == "Success" ? 0 : 23;
  give(number_at(card, "fabric/cliqueId"), &fabric->clique);
  std::string digits = text_at(card, "fabric/clusterUuid");
  std::erase(digits, '-');
  for (std::size_t i = 0; digits.size() == 32 && i < 16; ++i)
    fabric->cluster.at(i) = static_cast<unsigned char>(std::stoi(digits.substr(2 * i, 2), nullptr, 16));
  return 0;
}

int nvmlDeviceGetGpuFabricInfoV([[maybe_unused]] Card card, [[maybe_unused]] nvml::FabricInfo* info) {
#ifdef OLD_DRIVER
  // As that driver does.
  std::abort();
#else
  if (info->version != 0x3000028) return 25;
  const auto bits = [&](const std::string& name, const char* holds) {
    const std::string said = text_at(card, ("fabric/health/" + name).c_str());
    return said.empty() || said == "N/A" ? 0U : said == holds ? 1U : 2U;
  };
  info->health = bits("bandwidth", "Degraded") | bits("route_recovery_in_progress", "True") << 2 |
                 bits("route_unhealthy", "True") << 4 | bits("access_timeout_recovery", "True") << 6 |
                 bits("incorrect_configuration", "None") << 8;
  info->summary = static_cast<unsigned char>(bits("summary", "Healthy"));
  return nvmlDeviceGetGpuFabricInfo(card, &info->membership);
#endif
}

int nvmlEventSetCreate(void** set) {
  *set = &cards;
  return 0;
}
int nvmlDeviceRegisterEvents(Card /*card*/, unsigned long long /*types*/, void* /*set*/) { return 0; }
int nvmlEventSetWait_v2(void* /*set*/, nvml::EventData* event, unsigned timeout_ms) {
  for (pugi::xml_node& card : cards) {
    if (give(number_at(&card, "xid"), &event->data) != 0) continue;
    card.remove_child("xid");
    event->type = nvml::xid_event;
    event->device = reinterpret_cast<nvml::Handle>(&card);
    return 0;
  }
  usleep(1000 * timeout_ms);
  return nvml::timed_out;
}

#ifndef OLD_DRIVER
int nvmlDeviceGetC2cModeInfoV(Card card, nvml::C2cMode* mode) {
  return give(number_at(card, "c2c_mode"), &mode->enabled);
}
int nvmlDeviceGetMarginTemperature(Card card, nvml::Margin* margin) {
  return give(number_at(card, "temperature/gpu_temp_tlimit"), &margin->degrees);
}
int nvmlDeviceGetSramEccErrorStatus(Card card, nvml::SramErrors* errors) {
  if (!card->child("sram_needs_root").empty()) return nvml::no_permission;
  return give(number_at(card, "ecc_errors/aggregate/sram_threshold_exceeded"), &errors->threshold_exceeded);
}
int nvmlDeviceGetRepairStatus(Card card, nvml::Repairs* repairs) {
  give(number_at(card, "ecc_errors/tpc_repair_pending"), &repairs->tpc_pending);
  return give(number_at(card, "ecc_errors/channel_repair_pending"), &repairs->channel_pending);
}
int nvmlDeviceGetUnrepairableMemoryFlag_v1(Card card, nvml::UnrepairableMemory* memory) {
  return give(number_at(card, "ecc_errors/unrepairable_memory"), &memory->flag);
}
#endif
}
