#include "peaks/healthy.h"

#include <algorithm>

#include "common/input.h"
#include "peaks/wording.h"

namespace fleetpeak::peaks {
namespace {

template <typename T>
void fill(std::optional<T>& own, const std::optional<T>& wider) {
  if (!own) own = wider;
}

Links links_of(const Soundness& sound, const Architecture& architecture, bool mig_slice) {
  Links links{.sxm = sound.sxm.value_or(false),
              .c2c = sound.c2c.value_or(false),
              .pcie_generation = sound.pcie_generation,
              .pcie_width = sound.pcie_width};
  if (!links.c2c) fill(links.pcie_generation, architecture.pcie_generation);
  // The driver turns NVLink off in MIG mode.
  if (sound.nvlinks > 0 && !mig_slice) {
    links.nvlinks = sound.nvlinks;
    links.nvlink_gb_per_s = sound.nvlink_gb_per_s;
  }
  return links;
}

bool fits_links(const HealthyKey& key, const HealthyEntry& entry, const Links& links) {
  return key.basis == Basis::nvlinks ? links.nvlinks.has_value() : entry.value.has_value() == links.c2c;
}

/// Most slices have about as many SMs for each bit of their bus as the whole card. A 1g.20gb has far fewer.
bool can_fill_its_memory(const Model& model, const Rating& slice) {
  const auto dram = slice.peaks.find("dram");
  if (!slice.sms || dram == slice.peaks.end() || !model.memory_clock_mhz || !model.memory_bus_bits)
    return false;
  const double whole_gb_per_s = 2 * model.memory_clock_mhz->value * model.memory_bus_bits->value / 8 / 1e3;
  return *slice.sms / model.sms.value >= 0.85 * dram->second.value.value_or(0) / whole_gb_per_s;
}

/// A slice has its own peaks, so only a share says anything of it. Nobody has published figures of one, so it
/// takes the lower of its model's share and its family's, or its model's for memory that it can fill.
std::optional<HealthyEntry> for_slice(const HealthyKey& key, HealthyEntry entry, const Soundness& family,
                                      bool fills_memory) {
  if (entry.value && entry.peak) entry.share = *entry.value / *entry.peak;
  entry.value = entry.peak = std::nullopt;
  if (key.pipe == "dram" && fills_memory && entry.share) return entry;
  const auto wider = family.healthy.find(key.name);
  if (wider != family.healthy.end() && (!entry.share || wider->second.share < entry.share))
    return wider->second;
  return entry.share ? std::optional(entry) : std::nullopt;
}

/// Works out the value from the share, or the share from the value.
void relate(const HealthyKey& key, const HealthyEntry& entry, const Reference& reference, double most,
            Healthy& healthy) {
  if (entry.share && !reference.confirmed) healthy.confidence = Confidence::unconfirmed;
  if (!reference.value) return;
  const double peak = *reference.value;
  double value = entry.value.value_or(entry.share.value_or(0) * peak);
  // Throughput falls with the SMs and the clock. A higher peak does not change what real cards were seen to
  // do, and the clock that a power cap allows does not depend on the rated one.
  if (key.basis == Basis::pipe && entry.peak > peak) value *= peak / entry.peak.value_or(peak);
  const bool beyond = !reference.lower_bound && value > most * peak;
  healthy.value = beyond ? most * peak : value;
  if (beyond || !entry.share) healthy.share = *healthy.value / peak;
}

}  // namespace

const std::vector<HealthyKey>& healthy_keys() {
  using enum Basis;
  static const std::vector<HealthyKey> keys{{"gemm_fp64", pipe, "tensor_fp64"},
                                            {"gemm_fp32", pipe, "fp32"},
                                            {"gemm_tf32", pipe, "tensor_tf32"},
                                            {"gemm_fp16", pipe, "tensor_fp16"},
                                            {"gemm_bf16", pipe, "tensor_bf16"},
                                            {"gemm_fp8", pipe, "tensor_fp8"},
                                            {"gemm_int8", pipe, "tensor_int8"},
                                            {"gemm_fp4", pipe, "tensor_fp4"},
                                            {"dram_read", pipe, "dram"},
                                            {"dram_write", pipe, "dram"},
                                            {"dram_copy", pipe, "dram"},
                                            {short_clock, clock, ""},
                                            {lasting_clock, clock, ""},
                                            {"h2d", host_link, ""},
                                            {"d2h", host_link, ""},
                                            {"p2p", nvlinks, ""},
                                            {nccl_figure, nvlinks, ""}};
  return keys;
}

const HealthyKey* find_healthy_key(std::string_view name) {
  const auto found = std::ranges::find(healthy_keys(), name, &HealthyKey::name);
  return found == healthy_keys().end() ? nullptr : &*found;
}

std::string_view unit_of(const HealthyKey& key) {
  if (key.basis == Basis::pipe) return pipe_unit(key.pipe);
  return key.basis == Basis::clock ? "MHz" : "GB/s";
}

std::optional<Reference> reference_of(const HealthyKey& key, const Rating& rating) {
  const bool is_clock = key.basis == Basis::clock;
  const std::string_view clock_pipe = rating.peaks.contains("tensor_fp16") ? "tensor_fp16" : "fp32";
  const auto found = rating.peaks.find(is_clock ? clock_pipe : key.pipe);
  if (found == rating.peaks.end()) return std::nullopt;
  const Peak& peak = found->second;
  const bool clock_confirmed = peak.clock_confidence != Confidence::unconfirmed;
  if (is_clock) return Reference{.value = peak.clock_mhz, .confirmed = clock_confirmed};
  return Reference{.value = peak.value,
                   .confirmed = clock_confirmed && peak.confidence != Confidence::unconfirmed,
                   .lower_bound = peak.lower_bound};
}

std::string family_of(const Entries& entries, const Model& model) {
  if (!model.family.empty()) return model.family;
  const Architecture& architecture = entries.architectures.at(model.cc);
  const auto variant = architecture.variants.find(model.variant);
  if (variant != architecture.variants.end() && !variant->second.family.empty())
    return variant->second.family;

  std::string best = architecture.base.family;
  if (best.empty() && entries.families.contains("any")) best = "any";
  std::size_t longest = 0;
  for (const auto& [name, family] : entries.families) {
    if (family.memory_type.size() > longest &&
        lowercase(model.memory_type).starts_with(lowercase(family.memory_type))) {
      best = name;
      longest = family.memory_type.size();
    }
  }
  return best;
}

Soundness with_family(const Entries& entries, const std::string& family, Soundness own) {
  for (std::string name = family; !name.empty(); name = entries.families.at(name).family) {
    const Soundness& wider = entries.families.at(name).sound;
    for (const auto& [key, entry] : wider.healthy)
      fill(own.healthy.try_emplace(key, entry).first->second.up_to, entry.up_to);
    fill(own.boost, wider.boost);
    fill(own.settles_unflagged, wider.settles_unflagged);
    fill(own.sxm, wider.sxm);
    fill(own.c2c, wider.c2c);
    fill(own.pcie_generation, wider.pcie_generation);
    fill(own.pcie_width, wider.pcie_width);
    fill(own.nvlinks, wider.nvlinks);
    fill(own.nvlink_gb_per_s, wider.nvlink_gb_per_s);
  }
  return own;
}

double most_share(const HealthyKey& key, const Soundness& sound) {
  const bool follows_sm_clock = key.basis == Basis::clock || (key.basis == Basis::pipe && key.pipe != "dram");
  const auto entry = sound.healthy.find(key.name);
  const double up_to = entry == sound.healthy.end() ? 1 : entry->second.up_to.value_or(1);
  return up_to * (follows_sm_clock ? sound.boost.value_or(1) : 1);
}

void add_soundness(const Entries& entries, const Model& model, Rating& rating) {
  rating.family = family_of(entries, model);
  const Soundness sound = with_family(entries, rating.family, model.sound);
  rating.settles_unflagged = sound.settles_unflagged.value_or(false);
  rating.links = links_of(sound, entries.architectures.at(model.cc), rating.mig_slice);
  const Soundness family = rating.mig_slice ? with_family(entries, rating.family, {}) : Soundness();

  for (const HealthyKey& key : healthy_keys()) {
    const auto found = sound.healthy.find(key.name);
    if (found == sound.healthy.end()) continue;
    const std::optional<HealthyEntry> entry =
        rating.mig_slice && key.basis == Basis::pipe
            ? for_slice(key, found->second, family, can_fill_its_memory(model, rating))
            : found->second;
    if (!entry) continue;
    Healthy healthy{.share = entry->share,
                    .value = entry->value,
                    .up_to = found->second.up_to.value_or(1),
                    .confidence = entry->confidence,
                    .borrowed = rating.mig_slice || !model.sound.healthy.contains(key.name),
                    .source = entry->source};
    if (key.basis == Basis::host_link || key.basis == Basis::nvlinks) {
      if (!fits_links(key, *entry, rating.links)) continue;
    } else if (const std::optional<Reference> reference = reference_of(key, rating)) {
      relate(key, *entry, *reference, most_share(key, sound), healthy);
    } else if (!entry->value || rating.lacks.contains(key.pipe)) {
      continue;
    }
    rating.healthy.emplace(key.name, std::move(healthy));
  }
}

}  // namespace fleetpeak::peaks
