#include "worker/simulator/healthy.h"

#include <algorithm>

#include "catalog/tests.h"

namespace fleetpeak::worker {
namespace {

// For what the table lacks, from two H100 and two H200 cards.
constexpr double usual_tensor_clock = 0.972;   // 1730 to 1800 MHz, of a rated 1830
constexpr double usual_lasting_clock = 0.888;  // 1608 to 1644 MHz
constexpr double usual_host_share = 0.865;     // 53 to 55 GB/s, of 63
// A B300 on a Gen 5 host copied 57.7 GB/s, and a GB10 59 GB/s within its memory of 273.
constexpr double blackwell_host_share = 0.905;
constexpr double shared_memory_copy_share = 0.22;
// Estimates.
constexpr double small_card_w = 75;
constexpr double small_card_clock = 0.6;
constexpr double usual_nvlink_share = 0.818;

// The table's least for an H100 or H200 comes from longer runs and other libraries than fleetpeak's own
// tests, which reached these shares on four cards.
const std::map<std::string, double> hopper_shares{
    {"gemm_fp64", 0.84},  {"gemm_fp32", 0.76}, {"gemm_tf32", 0.82}, {"gemm_fp16", 0.785},
    {"gemm_bf16", 0.82},  {"gemm_fp8", 0.78},  {"gemm_int8", 0.79}, {"dram_read", 0.959},
    {"dram_write", 0.98}, {"dram_copy", 0.896}};

// How far the typical card is above the least. What follows the clock varies more than bandwidth does.
constexpr double clock_lead = 0.04;
constexpr double bandwidth_lead = 0.02;

const peaks::Healthy* figure_of(const peaks::Rating& rating, std::string_view key) {
  const auto found = rating.healthy.find(key);
  return found == rating.healthy.end() ? nullptr : &found->second;
}

std::optional<double> typical_share(const peaks::Rating& rating, std::string_view key, double lead) {
  const peaks::Healthy* least = figure_of(rating, key);
  if (least == nullptr || !least->share) return std::nullopt;
  // Near the peak there is less room.
  return *least->share + std::min(lead * *least->share, std::max(0.005, (1 - *least->share) / 3));
}

bool is_server_blackwell(const peaks::Rating& rating) { return rating.cc.value_or(0) / 10 == 10; }

bool is_measured_hopper(const peaks::Rating& rating) {
  const peaks::Healthy* clock = figure_of(rating, peaks::lasting_clock);
  return rating.cc == 90 && clock != nullptr && clock->confidence == peaks::Confidence::measured;
}

void add_clocks(const peaks::Rating& rating, double power_w, SoundCard& sound) {
  const std::optional<double> short_clock = typical_share(rating, peaks::short_clock, clock_lead);
  sound.always_capped = short_clock || power_w <= small_card_w;
  sound.settles_unflagged = rating.settles_unflagged && !sound.always_capped;
  sound.tensor_clock = short_clock.value_or(sound.always_capped ? small_card_clock : usual_tensor_clock);
  if (sound.always_capped) sound.scalar_clock = (1 + sound.tensor_clock) / 2;
  sound.lasting_clock =
      std::min(sound.tensor_clock,
               typical_share(rating, peaks::lasting_clock, clock_lead).value_or(usual_lasting_clock));
  // A B200 falls from 1965 to 1580 MHz after about 5 ms.
  sound.capped_at_once = is_server_blackwell(rating);
  if (sound.capped_at_once) sound.tensor_clock = sound.lasting_clock;
}

double host_copy(const peaks::Rating& rating, const std::string& test, double dram_gb_per_s) {
  // The table's share of a PCIe link allows for the host's other users, whom the simulator adds itself.
  if (!rating.links.c2c) {
    return std::max(is_server_blackwell(rating) ? blackwell_host_share : usual_host_share,
                    typical_share(rating, test, bandwidth_lead).value_or(0));
  }
  const peaks::Healthy* least = figure_of(rating, test);
  return least != nullptr && least->value ? *least->value * (1 + bandwidth_lead)
                                          : shared_memory_copy_share * dram_gb_per_s;
}

void add_nvlinks(const peaks::Rating& rating, SoundCard& sound) {
  const double rated = rating.links.nvlink_gb_per_s.value_or(25);
  // From Hopper on, the driver's figure is before line coding: 26.562 for 25.
  sound.nvlink_gb_per_s = rating.cc >= 90 ? rated * 26.562 / 25 : rated;
  sound.nvlink_copy_gb_per_s =
      rated *
      typical_share(rating, test_of_kind(TestKind::gpu_link), bandwidth_lead).value_or(usual_nvlink_share);
  const std::string& on_nccl = test_among(Among::node);
  sound.nvlink_ring_gb_per_s =
      rated * typical_share(rating, on_nccl, bandwidth_lead).value_or(usual_nvlink_share);
  if (const peaks::Healthy* figure = figure_of(rating, on_nccl)) sound.nvls_gain = figure->up_to;
}

}  // namespace

SoundCard sound_card(const peaks::Rating& rating, double power_w, double dram_gb_per_s) {
  SoundCard sound;
  add_clocks(rating, power_w, sound);
  add_nvlinks(rating, sound);
  if (is_measured_hopper(rating)) sound.shares = hopper_shares;
  for (const TestInfo& test : known_tests()) {
    if (test.kind == TestKind::host_link)
      sound.host_copies[test.name] = host_copy(rating, test.name, dram_gb_per_s);
    if (test.kind != TestKind::memory && !test.needs_cublaslt) continue;
    if (const auto share =
            typical_share(rating, test.name, test.needs_cublaslt ? clock_lead : bandwidth_lead))
      sound.shares.try_emplace(test.name, *share);
  }
  return sound;
}

}  // namespace fleetpeak::worker
