#include "worker/gpu/nvlinks.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "worker/gpu/nvml.h"

namespace fleetpeak::worker {
namespace {

// Twice what any card has today. The driver refuses the numbers that a card lacks.
constexpr unsigned most_nvlinks = 36;

/// Nothing for a link that the card lacks. One that sleeps to save power wakes for the first copy.
std::optional<bool> is_up(nvml::Handle card, unsigned link) {
  const std::optional<int> active = nvml::get(nvml::nvmlDeviceGetNvLinkState, card, link);
  if (!active) return std::nullopt;
  return *active != 0 || nvml::get_field(card, nvml::nvlink_state_field, link) == nvml::nvlink_asleep;
}

std::string remote_of(nvml::Handle card, unsigned link) {
  const std::optional<int> type = nvml::get(nvml::nvmlDeviceGetNvLinkRemoteDeviceType, card, link);
  if (type == nvml::nvlink_to_switch) return "switch";
  const auto pci = nvml::get(nvml::nvmlDeviceGetNvLinkRemotePciInfo_v2, card, link);
  return type == nvml::nvlink_to_gpu && pci ? nvml::bus_id_of(*pci) : "";
}

std::optional<unsigned> increase(std::optional<std::uint64_t> before, std::optional<std::uint64_t> now) {
  if (!before || now < before) return std::nullopt;
  return static_cast<unsigned>(std::min<std::uint64_t>(*now - *before, UINT32_MAX));
}

// Each generation answers for only some of these.
constexpr std::array link_fields{
    nvml::nvlink_replays_field,           nvml::nvlink_crc_errors_field,     nvml::nvlink_recoveries_field,
    nvml::nvlink5_errors_field,           nvml::nvlink5_integrity_field,     nvml::nvlink5_recoveries_field,
    nvml::nvlink5_effective_errors_field, nvml::nvlink5_symbol_errors_field, nvml::nvlink5_error_rate_field};

/// Four bits of mantissa above eight of negative exponent. A link with no error gives 15e-255.
double bit_error_rate(std::uint64_t packed) {
  const unsigned exponent = packed & 0xff;
  return exponent == 0xff ? 0 : static_cast<double>(packed >> 8 & 0xf) / std::pow(10.0, exponent);
}

void add_link_count(unsigned field, std::uint64_t count, pb::Counters& sums) {
  if (field == nvml::nvlink_recoveries_field || field == nvml::nvlink5_recoveries_field ||
      field == nvml::nvlink5_integrity_field) {
    sums.set_nvlink_recoveries(sums.nvlink_recoveries() + count);
  } else if (field == nvml::nvlink5_effective_errors_field || field == nvml::nvlink5_symbol_errors_field) {
    sums.set_nvlink_symbol_errors(sums.nvlink_symbol_errors() + count);
  } else {
    sums.set_nvlink_errors(sums.nvlink_errors() + count);
  }
}

}  // namespace

bool inspect_nvlinks(nvml::Handle card, pb::CardState& state) {
  std::vector<nvml::FieldValue> fields;
  for (unsigned link = 0; link < most_nvlinks; ++link) {
    const std::optional<bool> up = is_up(card, link);
    if (!up) continue;
    state.set_nvlinks_up(state.nvlinks_up() + (*up ? 1 : 0));
    for (const unsigned field : link_fields) fields.push_back({.field = field, .scope = link});
  }
  nvml::fill_fields(card, fields);
  std::array<std::uint64_t, most_nvlinks> by_link{};
  for (const nvml::FieldValue& field : fields) {
    const std::optional<std::uint64_t> value = nvml::value_of(field);
    if (!value || value == UINT64_MAX) continue;
    if (field.field == nvml::nvlink5_error_rate_field) {
      state.set_nvlink_bit_error_rate(std::max(state.nvlink_bit_error_rate(), bit_error_rate(*value)));
    } else {
      add_link_count(field.field, *value, *state.mutable_counters());
      by_link.at(field.scope) += *value;
    }
  }
  if (const auto* worst = std::ranges::max_element(by_link); *worst > 0)
    state.set_worst_nvlink(static_cast<unsigned>(worst - by_link.data()));
  return state.has_nvlinks_up();
}

void count_nvlinks(nvml::Handle card, pb::Gpu& gpu) {
  for (unsigned link = 0; link < most_nvlinks; ++link) {
    const std::optional<bool> up = is_up(card, link);
    if (!up) continue;
    gpu.set_nvlinks_up(gpu.nvlinks_up() + (*up ? 1 : 0));
    gpu.set_nvlinks_down(gpu.nvlinks_down() + (*up ? 0 : 1));
  }
}

NvLinkWatch::NvLinkWatch(const std::string& uuid) {
  if (nvml::start()) return;
  card_ = nvml::get(nvml::nvmlDeviceGetHandleByUUID, uuid.c_str()).value_or(nullptr);
  for (unsigned link = 0; card_ != nullptr && link < most_nvlinks; ++link) {
    const bool exists = nvml::get(nvml::nvmlDeviceGetNvLinkState, card_, link).has_value();
    before_.push_back(exists ? counters(link) : Counters());
  }
}

// Each generation answers for only some of these: Blackwell for the last of each list.
NvLinkWatch::Counters NvLinkWatch::counters(unsigned link) const {
  const auto sum = [&](std::initializer_list<unsigned> fields) {
    std::optional<std::uint64_t> total;
    for (const unsigned field : fields) {
      if (const auto count = nvml::get_field(card_, field, link)) total = total.value_or(0) + *count;
    }
    return total;
  };
  return {sum({nvml::nvlink_replays_field, nvml::nvlink_crc_errors_field, nvml::nvlink5_errors_field}),
          sum({nvml::nvlink_recoveries_field, nvml::nvlink5_recoveries_field})};
}

std::vector<pb::NvLink> NvLinkWatch::take() const {
  std::vector<pb::NvLink> links;
  for (unsigned number = 0; number < before_.size(); ++number) {
    const std::optional<bool> up = is_up(card_, number);
    if (!up) continue;
    pb::NvLink& link = links.emplace_back();
    link.set_link(number);
    link.set_active(*up);
    if (!link.active()) continue;
    link.set_remote(remote_of(card_, number));
    std::optional<std::uint64_t> mb_per_s = nvml::get_field(card_, nvml::nvlink_speed_field, number);
    if (!mb_per_s) mb_per_s = nvml::get_field(card_, nvml::nvlink_common_speed_field, 0);
    if (mb_per_s > 0U) link.set_gb_per_s(static_cast<double>(*mb_per_s) / 1000);
    const Counters now = counters(number);
    if (const auto count = increase(before_[number].errors, now.errors)) link.set_new_errors(*count);
    if (const auto count = increase(before_[number].recoveries, now.recoveries))
      link.set_new_recoveries(*count);
  }
  return links;
}

}  // namespace fleetpeak::worker
