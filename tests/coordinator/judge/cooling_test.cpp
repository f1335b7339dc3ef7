#include "tests/coordinator/judge/builders.h"

namespace fleetpeak::testing {
namespace {

/// A soak at the power cap, with one window for each piece of telemetry.
pb::Result soak_with(const std::vector<std::string>& windows) {
  pb::Result soak = with(on_sms("sustained", 1530, 4096), "telemetry { power_w: 695 power_cap_share: 1 }");
  for (const std::string& telemetry : windows) {
    soak = with(soak, fmt::format("windows {{ seconds: {} load: 'tensor_bf16' clock_mhz: 1530 "
                                  "telemetry {{ power_w: 695 temp_c: 78 {} }} }}",
                                  soak.windows_size() + 1, telemetry));
  }
  return soak;
}

pb::Report with_margins(const std::vector<int>& margins_c, int memory_c = 60) {
  std::vector<std::string> windows;
  windows.reserve(margins_c.size());
  for (const int margin_c : margins_c)
    windows.push_back(fmt::format("margin_c: {} memory_temp_c: {}", margin_c, memory_c));
  return alone(soak_with(windows));
}

pb::Report node_at(const std::vector<int>& temps_c, const std::string& on_first = "") {
  std::vector<pb::Gpu> gpus;
  for (const int temp_c : temps_c) {
    const std::string telemetry =
        fmt::format("telemetry {{ power_w: 350 temp_c: {} memory_temp_c: 40 }}", temp_c);
    const std::string own = gpus.empty() ? "telemetry {" + on_first + "}" : "";
    gpus.push_back(h100({with(with(fp32(), telemetry), own), with(with(dram(), telemetry), own)}));
  }
  return report_of({node_of(gpus)});
}

TEST(CoolingRules, AThermalLimitThatBindsToTheEndWarnsAtNoCost) {
  const std::string hot = "thermal_share: 1 memory_temp_c: 62";
  const pb::Report bound = alone(soak_with({"", "", hot, hot, hot}));
  expect_on_first_card({
      {bound, "thermal_throttle:warn sustained", "The core is the hot part"},
      {alone(soak_with({"", "", "thermal_share: 0.1", "thermal_share: 0.1", "thermal_share: 0.6"})), ""},
      {alone(soak_with({hot, hot, "", "", ""})), ""},
  });
  EXPECT_THAT(coordinator::repeats_of(judged(bound)), ::testing::IsEmpty());
}

TEST(CoolingRules, ASmallMarginWarnsWhileItFallsOrIfNextToNoneIsLeft) {
  expect_on_first_card({
      {with_margins({20, 16, 13, 11, 10, 9}), "poor_cooling:warn sustained", "9 °C from"},
      {with_margins({20, 16, 13, 11, 10, 10}), ""},
      {with_margins({20, 9, 7, 7, 6, 7}), "poor_cooling:note sustained", "no longer"},
      {with_margins({20, 9, 3, 3, 3, 3}), "poor_cooling:note sustained"},
      {with_margins({20, 9, 2, 2, 2, 2}), "poor_cooling:warn sustained", "2 °C from"},
      {with_margins({20, 9, 0, 0, 0, 0}), "poor_cooling:warn sustained", "is at its thermal limit"},
      {with_margins({20, 16, 9, 7, 5, 4}, 91), "poor_cooling:warn sustained", "The memory is the hot part"},
      {alone(soak_with({"", "", "", "", "", ""})), ""},
  });
}

TEST(CoolingRules, OtherLoadsInTheFirstThirdDoNotShortenWhatIsCompared) {
  const auto with_memory_early = [](const std::vector<int>& margins_c) {
    pb::Report report = with_margins(margins_c);
    for (const int window : {2, 3}) {
      report.mutable_nodes(0)->mutable_gpus(0)->mutable_results(0)->mutable_windows(window)->set_load(
          "tensor_bf16+dram");
    }
    return report;
  };
  expect_on_first_card({
      {with_memory_early({13, 11, 9, 9, 8, 9, 7, 6, 6, 5, 4, 5, 5, 5, 5}), "poor_cooling:warn sustained"},
      {with_memory_early({13, 11, 9, 9, 8, 6, 5, 5, 6, 5, 5, 5, 6, 5, 5}), "poor_cooling:note sustained"},
  });
}

TEST(CoolingRules, ACardWarnsIfItIsFarHotterThanItsHotNeighbours) {
  const auto without_power = [](pb::Report report) {
    for (pb::Gpu& gpu : *report.mutable_nodes(0)->mutable_gpus()) {
      for (pb::Result& result : *gpu.mutable_results()) result.mutable_telemetry()->clear_power_w();
    }
    return report;
  };
  expect_findings({
      {node_at({59, 40, 40, 40}), ""},
      {node_at({60, 40, 40, 40}), "poor_cooling:warn dram_read at n0/0", "core runs 20 °C hotter"},
      {node_at({40, 40, 40, 40}, "memory_temp_c: 70"), "poor_cooling:warn dram_read at n0/0",
       "memory runs 30 °C"},
      {node_at({70, 40, 40, 40}, "power_w: 500"), ""},
      // Two rows, of which the second breathes the first's air.
      {node_at({45, 72, 45, 72, 45, 72, 45, 72}), ""},
      {node_at({70, 70, 45, 45, 45, 45, 45, 45}), "poor_cooling:warn dram_read at n0/0 n0/1"},
      {node_at({75, 75, 45, 45}), "poor_cooling:warn dram_read at n0/0 n0/1", "30 °C"},
      {node_at({82, 71, 70, 48}), ""},
      {node_at({82, 82, 82, 38}), "poor_cooling:warn dram_read at n0/0 n0/1 n0/2", "44 °C"},
      {without_power(node_at({60, 40, 40, 40})), "poor_cooling:warn dram_read at n0/0", "60 °C in"},
      {node_at({82}), ""},
  });
}

}  // namespace
}  // namespace fleetpeak::testing
