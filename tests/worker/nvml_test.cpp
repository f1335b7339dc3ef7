#include <dlfcn.h>

#include <cstddef>

#include "tests/cli/reports.h"
#include "tests/support/abi.h"
#include "worker/gpu/leaving.h"
#include "worker/gpu/nvlinks.h"
#include "worker/gpu/nvml_abi.h"
#include "worker/gpu/telemetry.h"

#ifdef FLEETPEAK_HAS_NVML_HEADER
#include <nvml.h>

FLEETPEAK_TRANSLATE(nvmlDevice_t, fleetpeak::worker::nvml::Handle);
FLEETPEAK_TRANSLATE(nvmlPciInfo_t, fleetpeak::worker::nvml::PciInfo);
FLEETPEAK_TRANSLATE(nvmlProcessInfo_v2_t, fleetpeak::worker::nvml::ProcessInfo);
FLEETPEAK_TRANSLATE(nvmlFieldValue_t, fleetpeak::worker::nvml::FieldValue);
FLEETPEAK_TRANSLATE(nvmlMarginTemperature_t, fleetpeak::worker::nvml::Margin);
FLEETPEAK_TRANSLATE(nvmlC2cModeInfo_v1_t, fleetpeak::worker::nvml::C2cMode);
FLEETPEAK_TRANSLATE(nvmlEventSet_t, fleetpeak::worker::nvml::EventSet);
FLEETPEAK_TRANSLATE(nvmlEventData_t, fleetpeak::worker::nvml::EventData);
FLEETPEAK_TRANSLATE(nvmlUtilization_t, fleetpeak::worker::nvml::Utilization);
FLEETPEAK_TRANSLATE(nvmlEccSramErrorStatus_t, fleetpeak::worker::nvml::SramErrors);
FLEETPEAK_TRANSLATE(nvmlRepairStatus_t, fleetpeak::worker::nvml::Repairs);
FLEETPEAK_TRANSLATE(nvmlUnrepairableMemoryStatus_v1_t, fleetpeak::worker::nvml::UnrepairableMemory);
FLEETPEAK_TRANSLATE(nvmlGpuFabricInfo_t, fleetpeak::worker::nvml::FabricMembership);
FLEETPEAK_TRANSLATE(nvmlGpuFabricInfoV_t, fleetpeak::worker::nvml::FabricInfo);
#endif

namespace fleetpeak::testing {
namespace {

class FakeNvml : public Program {
 protected:
  void SetUp() override {
    if (has_gpu()) GTEST_SKIP() << "this machine has a driver";
  }
  Json node_with(const std::string& settings) {
    return run(settings + " FLEETPEAK_HOST=sick LD_LIBRARY_PATH=" FLEETPEAK_FAKE_NVML
                          " fleetpeak run --timeout 6 --format json")
        .json()["nodes"][0];
  }
};

TEST_F(FakeNvml, ALostCardAndAHungQueryCostOnlyThemselves) {
  const Json node = node_with("");
  EXPECT_EQ(node["gpus"][0]["uuid"], "GPU-fake-0");
  EXPECT_FALSE(node["gpus"][0].contains("power_limit_w"));
  EXPECT_EQ(node["gpus"][1]["findings"][0]["code"], "gpu_lost");
  EXPECT_THAT(node["gpus"][2]["findings"][0]["message"], HasSubstr("MIG is on"));
  EXPECT_EQ(node["gpus"][3]["findings"][0]["code"], "gpu_hang");
  EXPECT_THAT(processes(), IsEmpty());
}

TEST_F(FakeNvml, AQueryThatThrowsIsNoHungCard) {
  const Json node = node_with("LD_PRELOAD=" FLEETPEAK_SABOTEUR " SABOTAGE=throw");
  EXPECT_THAT(node.dump(), Not(HasSubstr("gpu_hang")));
  EXPECT_EQ(node["findings"][0]["code"], "incomplete");
  EXPECT_THAT(node["findings"][0]["message"], HasSubstr("vector too long"));
}

TEST_F(FakeNvml, AVersionMismatchIsNamed) {
  const Json node = node_with("FAKE_NVML_MISMATCH=1");
  EXPECT_EQ(node["verdict"], "untested");
  EXPECT_THAT(node["findings"][0]["message"], HasSubstr("Driver/library version mismatch"));
}

TEST_F(FakeNvml, NvLinksHaveTheirStateAndOnlyTheirNewErrors) {
  ASSERT_NE(dlopen(FLEETPEAK_FAKE_NVML "/libnvidia-ml.so.1", RTLD_NOW), nullptr);
  const std::vector<pb::NvLink> links = worker::NvLinkWatch("GPU-fake-0").take();
  ASSERT_EQ(links.size(), 4);
  EXPECT_EQ(links[0].ShortDebugString(),
            R"(link: 0 active: true remote: "switch" gb_per_s: 25 new_errors: 0)");
  EXPECT_FALSE(links[1].active());
  EXPECT_EQ(links[2].new_errors(), 40);
  EXPECT_FALSE(links[2].has_new_recoveries());
  EXPECT_TRUE(links[3].active()) << "it only sleeps";
}

TEST_F(FakeNvml, TheInventoryHasTheModulesLimitsTheClocksAndTheLinks) {
  const Json node = node_with("");
  const Json& grace = node["gpus"][0];
  EXPECT_EQ(grace["module_power_limit_w"], 2500);
  EXPECT_EQ(grace["default_module_power_limit_w"], 2500);
  EXPECT_EQ(grace["application_clock_mhz"], 1200);
  EXPECT_EQ(grace["default_application_clock_mhz"], 2062);
  EXPECT_EQ(grace["c2c"], true);
  EXPECT_EQ(grace["nvlinks_up"], 3);
  EXPECT_EQ(grace["nvlinks_down"], 1);
  const Json& mig = node["gpus"][2];
  EXPECT_EQ(mig["c2c"], false);
  EXPECT_FALSE(mig.contains("module_power_limit_w"));
  EXPECT_FALSE(mig.contains("nvlinks_up"));
}

TEST_F(FakeNvml, EachStretchOfTelemetryHasItsOwnCooling) {
  ASSERT_NE(dlopen(FLEETPEAK_FAKE_NVML "/libnvidia-ml.so.1", RTLD_NOW), nullptr);
  worker::Sampler sampler("GPU-fake-0");
  sampler.sample(false);
  std::this_thread::sleep_for(std::chrono::milliseconds(110));
  sampler.sample(false);
  const pb::Telemetry first = sampler.take();
  EXPECT_EQ(first.margin_c(), -1) << "the least of 0 and -1";
  EXPECT_EQ(first.memory_temp_c(), 27);
  EXPECT_EQ(first.power_w(), 165.93);
  EXPECT_EQ(first.module_power_w(), 468);
  EXPECT_EQ(first.set_clock_share(), 0.5);
  sampler.sample(false);
  EXPECT_EQ(sampler.take().margin_c(), -2);
  EXPECT_FALSE(sampler.take().has_margin_c());
}

TEST_F(FakeNvml, AProcessThatIsLeavingDoesNotHoldTheCard) {
  EXPECT_EQ(node_with("FAKE_NVML_HOLDER=staying")["gpus"][0]["process_ids"], Json::array({4321}));
  const Json node = node_with("FAKE_NVML_HOLDER=leaving");
  EXPECT_FALSE(node["gpus"][0].contains("process_ids"));
  EXPECT_EQ(node["gpus"].size(), 4);
}

TEST(Leaving, AnIdleCardIsAskedOnceAndAHeldOneIsGivenUpOn) {
  int asked = 0;
  EXPECT_TRUE(worker::await_leaving([&] { return ++asked > 0; }));
  EXPECT_EQ(asked, 1);
  EXPECT_FALSE(worker::await_leaving([] { return false; }));
}

TEST(NvmlAbi, MatchesNvidiasHeader) {
#ifdef FLEETPEAK_HAS_NVML_HEADER
  using namespace worker::nvml;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  FLEETPEAK_NVML_FUNCTIONS(FLEETPEAK_EXPECT_SYMBOL)
#pragma GCC diagnostic pop
  EXPECT_EQ(no_permission, NVML_ERROR_NO_PERMISSION);
  EXPECT_EQ(function_not_found, NVML_ERROR_FUNCTION_NOT_FOUND);
  EXPECT_EQ(sizeof(PciInfo), sizeof(nvmlPciInfo_t));
  EXPECT_EQ(offsetof(PciInfo, device), offsetof(nvmlPciInfo_t, device));
  EXPECT_EQ(sizeof(ProcessInfo), sizeof(nvmlProcessInfo_v2_t));
  EXPECT_EQ(sizeof(FieldValue), sizeof(nvmlFieldValue_t));
  EXPECT_EQ(offsetof(FieldValue, status), offsetof(nvmlFieldValue_t, nvmlReturn));
  EXPECT_EQ(offsetof(FieldValue, as_unsigned), offsetof(nvmlFieldValue_t, value));
  EXPECT_EQ(gpu_is_lost, NVML_ERROR_GPU_IS_LOST);
  EXPECT_EQ(sm_clock, NVML_CLOCK_SM);
  EXPECT_EQ(die_temperature, NVML_TEMPERATURE_GPU);
  EXPECT_EQ(corrected_errors, NVML_MEMORY_ERROR_TYPE_CORRECTED);
  EXPECT_EQ(uncorrected_errors, NVML_MEMORY_ERROR_TYPE_UNCORRECTED);
  EXPECT_EQ(since_driver_load, NVML_VOLATILE_ECC);
  EXPECT_EQ(instant_power_field, NVML_FI_DEV_POWER_INSTANT);
  EXPECT_EQ(graphics_clock, NVML_CLOCK_GRAPHICS);
  EXPECT_EQ(memory_temperature_field, NVML_FI_DEV_MEMORY_TEMP);
  EXPECT_EQ(module_scope, NVML_POWER_SCOPE_MODULE);
  EXPECT_EQ(power_limit_field, NVML_FI_DEV_POWER_CURRENT_LIMIT);
  EXPECT_EQ(default_power_limit_field, NVML_FI_DEV_POWER_DEFAULT_LIMIT);
  EXPECT_EQ(Margin().version, nvmlMarginTemperature_v1);
  EXPECT_EQ(offsetof(Margin, degrees), offsetof(nvmlMarginTemperature_t, marginTemperature));
  EXPECT_EQ(sizeof(C2cMode), sizeof(nvmlC2cModeInfo_v1_t));
  EXPECT_EQ(nvlink_state_field, NVML_FI_DEV_NVLINK_GET_STATE);
  EXPECT_EQ(nvlink_asleep, NVML_NVLINK_STATE_SLEEP);
  EXPECT_EQ(set_clock_reason, nvmlClocksThrottleReasonApplicationsClocksSetting);
  EXPECT_EQ(unsigned_value, NVML_VALUE_TYPE_UNSIGNED_INT);
  EXPECT_EQ(nvlink_to_gpu, NVML_NVLINK_DEVICE_TYPE_GPU);
  EXPECT_EQ(nvlink_to_switch, NVML_NVLINK_DEVICE_TYPE_SWITCH);
  EXPECT_EQ(nvlink_common_speed_field, NVML_FI_DEV_NVLINK_SPEED_MBPS_COMMON);
  EXPECT_EQ(nvlink_replays_field, NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY);
  EXPECT_EQ(nvlink_recoveries_field, NVML_FI_DEV_NVLINK_ERROR_DL_RECOVERY);
  EXPECT_EQ(nvlink_crc_errors_field, NVML_FI_DEV_NVLINK_ERROR_DL_CRC);
  EXPECT_EQ(nvlink_speed_field, NVML_FI_DEV_NVLINK_GET_SPEED);
  EXPECT_EQ(nvlink5_errors_field, NVML_FI_DEV_NVLINK_COUNT_RCV_ERRORS);
  EXPECT_EQ(nvlink5_recoveries_field, NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS);
  EXPECT_EQ(nvlink5_integrity_field, NVML_FI_DEV_NVLINK_COUNT_LOCAL_LINK_INTEGRITY_ERRORS);
  EXPECT_EQ(nvlink5_effective_errors_field, NVML_FI_DEV_NVLINK_COUNT_EFFECTIVE_ERRORS);
  EXPECT_EQ(nvlink5_error_rate_field, NVML_FI_DEV_NVLINK_COUNT_EFFECTIVE_BER);
  EXPECT_EQ(nvlink5_symbol_errors_field, NVML_FI_DEV_NVLINK_COUNT_SYMBOL_ERRORS);
  EXPECT_EQ(c2c_links_field, NVML_FI_DEV_C2C_LINK_COUNT);
  EXPECT_EQ(c2c_state_field, NVML_FI_DEV_C2C_LINK_GET_STATUS);
  EXPECT_EQ(c2c_errors_field, NVML_FI_DEV_C2C_LINK_ERROR_INTR);
  EXPECT_EQ(retired_single_bit_field, NVML_FI_DEV_RETIRED_SBE);
  EXPECT_EQ(retired_double_bit_field, NVML_FI_DEV_RETIRED_DBE);
  EXPECT_EQ(recovery_action_field, NVML_FI_DEV_GET_GPU_RECOVERY_ACTION);
  EXPECT_EQ(power_cap_time_field, NVML_FI_DEV_CLOCKS_EVENT_REASON_SW_POWER_CAP);
  EXPECT_EQ(thermal_limit_time_field, NVML_FI_DEV_CLOCKS_EVENT_REASON_SW_THERM_SLOWDOWN);
  EXPECT_EQ(hardware_thermal_time_field, NVML_FI_DEV_CLOCKS_EVENT_REASON_HW_THERM_SLOWDOWN);
  EXPECT_EQ(power_brake_time_field, NVML_FI_DEV_CLOCKS_EVENT_REASON_HW_POWER_BRAKE_SLOWDOWN);
  EXPECT_EQ(not_supported, NVML_ERROR_NOT_SUPPORTED);
  EXPECT_EQ(timed_out, NVML_ERROR_TIMEOUT);
  EXPECT_EQ(corrupted_inforom, NVML_ERROR_CORRUPTED_INFOROM);
  EXPECT_EQ(reset_required, NVML_ERROR_RESET_REQUIRED);
  EXPECT_EQ(unknown_error, NVML_ERROR_UNKNOWN);
  EXPECT_EQ(lifetime, NVML_AGGREGATE_ECC);
  EXPECT_EQ(highest_operating_temperature, NVML_TEMPERATURE_THRESHOLD_GPU_MAX);
  EXPECT_EQ(fabric_completed, NVML_GPU_FABRIC_STATE_COMPLETED);
  EXPECT_EQ(fabric_unhealthy, NVML_GPU_FABRIC_HEALTH_SUMMARY_UNHEALTHY);
  EXPECT_EQ(fabric_limited, NVML_GPU_FABRIC_HEALTH_SUMMARY_LIMITED_CAPACITY);
  EXPECT_EQ(xid_event, nvmlEventTypeXidCriticalError);
  EXPECT_EQ(SramErrors().version, nvmlEccSramErrorStatus_v1);
  EXPECT_EQ(offsetof(SramErrors, threshold_exceeded), offsetof(nvmlEccSramErrorStatus_t, bThresholdExceeded));
  EXPECT_EQ(Repairs().version, nvmlRepairStatus_v1);
  EXPECT_EQ(offsetof(Repairs, tpc_pending), offsetof(nvmlRepairStatus_t, bTpcRepairPending));
  EXPECT_EQ(sizeof(UnrepairableMemory), sizeof(nvmlUnrepairableMemoryStatus_v1_t));
  EXPECT_EQ(sizeof(Utilization), sizeof(nvmlUtilization_t));
  EXPECT_EQ(sizeof(EventData), sizeof(nvmlEventData_t));
  EXPECT_EQ(offsetof(EventData, data), offsetof(nvmlEventData_t, eventData));
  EXPECT_EQ(sizeof(FabricMembership), sizeof(nvmlGpuFabricInfo_t));
  EXPECT_EQ(offsetof(FabricInfo, membership.state), offsetof(nvmlGpuFabricInfoV_t, state));
  EXPECT_EQ(offsetof(FabricInfo, health), offsetof(nvmlGpuFabricInfoV_t, healthMask));
  EXPECT_EQ(offsetof(FabricInfo, summary), offsetof(nvmlGpuFabricInfoV_t, healthSummary));
  EXPECT_EQ(fabric_info_v2, nvmlGpuFabricInfo_v2);
  EXPECT_EQ(fabric_info_v3, nvmlGpuFabricInfo_v3);
  EXPECT_EQ(power_cap_reason, nvmlClocksThrottleReasonSwPowerCap);
  EXPECT_EQ(hardware_slowdown_reason, nvmlClocksThrottleReasonHwSlowdown);
  EXPECT_EQ(thermal_reasons,
            nvmlClocksThrottleReasonSwThermalSlowdown | nvmlClocksThrottleReasonHwThermalSlowdown);
  EXPECT_EQ(power_brake_reason, nvmlClocksThrottleReasonHwPowerBrakeSlowdown);
#else
  GTEST_SKIP() << "there is no nvml.h of CUDA 13.1 or later";
#endif
}

}  // namespace
}  // namespace fleetpeak::testing
