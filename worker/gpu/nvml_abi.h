// The part of NVML's binary interface that the worker uses. Declared here because many toolkits come
// without nvml.h; a test compares it with the real header where there is one.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "common/symbol.h"

namespace fleetpeak::worker::nvml {

using Handle = struct OpaqueDevice*;
using EventSet = struct OpaqueEventSet*;

inline constexpr int success = 0;
inline constexpr int not_supported = 3;
inline constexpr int no_permission = 4;
inline constexpr int timed_out = 10;
inline constexpr int function_not_found = 13;
inline constexpr int corrupted_inforom = 14;
inline constexpr int gpu_is_lost = 15;
inline constexpr int reset_required = 16;
inline constexpr int unknown_error = 999;

inline constexpr int graphics_clock = 0;
inline constexpr int sm_clock = 1;
inline constexpr int die_temperature = 0;
inline constexpr int corrected_errors = 0;
inline constexpr int uncorrected_errors = 1;
inline constexpr int since_driver_load = 0;
inline constexpr int lifetime = 1;
inline constexpr int highest_operating_temperature = 3;
inline constexpr int unsigned_value = 1;
inline constexpr unsigned char fabric_completed = 3;
inline constexpr unsigned char fabric_unhealthy = 2;
inline constexpr unsigned char fabric_limited = 3;
inline constexpr unsigned long long xid_event = 0x8;
inline constexpr int nvlink_to_gpu = 0;
inline constexpr int nvlink_to_switch = 2;
inline constexpr unsigned nvlink_asleep = 2;

inline constexpr unsigned retired_single_bit_field = 29;
inline constexpr unsigned retired_double_bit_field = 30;
inline constexpr unsigned memory_temperature_field = 82;
inline constexpr unsigned c2c_links_field = 170;
inline constexpr unsigned recovery_action_field = 230;
// These are in nanoseconds.
inline constexpr unsigned power_cap_time_field = 74;
inline constexpr unsigned thermal_limit_time_field = 269;
inline constexpr unsigned hardware_thermal_time_field = 270;
inline constexpr unsigned power_brake_time_field = 271;
// These take the card or its module as their scope.
inline constexpr unsigned module_scope = 1;
inline constexpr unsigned instant_power_field = 186;
inline constexpr unsigned default_power_limit_field = 189;
inline constexpr unsigned power_limit_field = 190;
inline constexpr unsigned nvlink_common_speed_field = 90;
// These take the link's number as their scope.
inline constexpr unsigned nvlink_replays_field = 161;
inline constexpr unsigned nvlink_recoveries_field = 162;
inline constexpr unsigned nvlink_crc_errors_field = 163;
inline constexpr unsigned nvlink_speed_field = 164;
inline constexpr unsigned nvlink_state_field = 165;
inline constexpr unsigned nvlink5_errors_field = 208;
inline constexpr unsigned nvlink5_integrity_field = 211;
inline constexpr unsigned nvlink5_recoveries_field = 215;
inline constexpr unsigned nvlink5_effective_errors_field = 219;
inline constexpr unsigned nvlink5_error_rate_field = 220;
inline constexpr unsigned nvlink5_symbol_errors_field = 221;
inline constexpr unsigned c2c_state_field = 171;
inline constexpr unsigned c2c_errors_field = 231;

inline constexpr unsigned long long set_clock_reason = 0x2;
inline constexpr unsigned long long power_cap_reason = 0x4;
inline constexpr unsigned long long hardware_slowdown_reason = 0x8;
inline constexpr unsigned long long thermal_reasons = 0x20 | 0x40;
inline constexpr unsigned long long power_brake_reason = 0x80;

struct PciInfo {
  std::array<char, 16> legacy_bus_id;
  unsigned domain, bus, device, device_id, subsystem_id;
  std::array<char, 32> bus_id;
};

struct ProcessInfo {
  unsigned pid;
  unsigned long long used_bytes;
  unsigned gpu_instance, compute_instance;
};

struct Margin {
  /// Its size, and its number in the top byte.
  unsigned version = sizeof(Margin) | 1U << 24;
  int degrees = 0;
};

struct C2cMode {
  unsigned enabled;
};

struct Utilization {
  unsigned gpu, memory;
};

struct SramErrors {
  unsigned version = sizeof(SramErrors) | 1U << 24;
  std::array<unsigned long long, 11> counts{};
  unsigned threshold_exceeded = 0;
};

struct Repairs {
  unsigned version = sizeof(Repairs) | 1U << 24;
  unsigned channel_pending = 0, tpc_pending = 0;
};

struct UnrepairableMemory {
  unsigned flag;
};

struct FabricMembership {
  std::array<unsigned char, 16> cluster;
  int status;
  unsigned clique;
  unsigned char state;
};

/// Version 3. Version 2 ends before `summary`.
struct FabricInfo {
  unsigned version;
  FabricMembership membership;
  unsigned health;
  unsigned char summary;
};
inline constexpr unsigned fabric_info_v2 = offsetof(FabricInfo, summary) | 2U << 24;
inline constexpr unsigned fabric_info_v3 = sizeof(FabricInfo) | 3U << 24;

struct EventData {
  Handle device;
  unsigned long long type, data;
  unsigned gpu_instance, compute_instance;
};

struct FieldValue {
  unsigned field, scope;
  long long timestamp, latency_us;
  int type, status;
  union {
    unsigned as_unsigned;
    std::uint64_t widest;
  };
};

// An int stands for any of NVML's enums, its status among them.
// clang-format off
#define FLEETPEAK_NVML_FUNCTIONS(X) \
  X(nvmlErrorString, const char*(int)) \
  X(nvmlInit_v2, int()) \
  X(nvmlSystemGetDriverVersion, int(char*, unsigned)) \
  X(nvmlDeviceGetCount_v2, int(unsigned*)) \
  X(nvmlDeviceGetHandleByIndex_v2, int(unsigned, Handle*)) \
  X(nvmlDeviceGetHandleByUUID, int(const char*, Handle*)) \
  X(nvmlDeviceGetUUID, int(Handle, char*, unsigned)) \
  X(nvmlDeviceGetName, int(Handle, char*, unsigned)) \
  X(nvmlDeviceGetSerial, int(Handle, char*, unsigned)) \
  X(nvmlDeviceGetVbiosVersion, int(Handle, char*, unsigned)) \
  X(nvmlDeviceGetPciInfo_v3, int(Handle, PciInfo*)) \
  X(nvmlDeviceGetEnforcedPowerLimit, int(Handle, unsigned*)) \
  X(nvmlDeviceGetPowerManagementDefaultLimit, int(Handle, unsigned*)) \
  X(nvmlDeviceGetPowerUsage, int(Handle, unsigned*)) \
  X(nvmlDeviceGetMaxPcieLinkGeneration, int(Handle, unsigned*)) \
  X(nvmlDeviceGetMaxPcieLinkWidth, int(Handle, unsigned*)) \
  X(nvmlDeviceGetCurrPcieLinkGeneration, int(Handle, unsigned*)) \
  X(nvmlDeviceGetCurrPcieLinkWidth, int(Handle, unsigned*)) \
  X(nvmlDeviceGetEccMode, int(Handle, int*, int*)) \
  X(nvmlDeviceGetTotalEccErrors, int(Handle, int, int, unsigned long long*)) \
  X(nvmlDeviceGetRemappedRows, int(Handle, unsigned*, unsigned*, unsigned*, unsigned*)) \
  X(nvmlDeviceGetRetiredPagesPendingStatus, int(Handle, int*)) \
  X(nvmlDeviceGetMigMode, int(Handle, unsigned*, unsigned*)) \
  X(nvmlDeviceGetMaxMigDeviceCount, int(Handle, unsigned*)) \
  X(nvmlDeviceGetMigDeviceHandleByIndex, int(Handle, unsigned, Handle*)) \
  X(nvmlDeviceGetDeviceHandleFromMigDeviceHandle, int(Handle, Handle*)) \
  X(nvmlDeviceGetComputeRunningProcesses_v3, int(Handle, unsigned*, ProcessInfo*)) \
  X(nvmlDeviceGetCurrentClocksThrottleReasons, int(Handle, unsigned long long*)) \
  X(nvmlDeviceGetClockInfo, int(Handle, int, unsigned*)) \
  X(nvmlDeviceGetTemperature, int(Handle, int, unsigned*)) \
  X(nvmlDeviceGetMarginTemperature, int(Handle, Margin*)) \
  X(nvmlDeviceGetApplicationsClock, int(Handle, int, unsigned*)) \
  X(nvmlDeviceGetDefaultApplicationsClock, int(Handle, int, unsigned*)) \
  X(nvmlDeviceGetC2cModeInfoV, int(Handle, C2cMode*)) \
  X(nvmlDeviceGetTemperatureThreshold, int(Handle, int, unsigned*)) \
  X(nvmlDeviceGetFanSpeed, int(Handle, unsigned*)) \
  X(nvmlDeviceGetUtilizationRates, int(Handle, Utilization*)) \
  X(nvmlDeviceGetTotalEnergyConsumption, int(Handle, unsigned long long*)) \
  X(nvmlDeviceGetPcieReplayCounter, int(Handle, unsigned*)) \
  X(nvmlDeviceValidateInforom, int(Handle)) \
  X(nvmlDeviceGetSramEccErrorStatus, int(Handle, SramErrors*)) \
  X(nvmlDeviceGetRepairStatus, int(Handle, Repairs*)) \
  X(nvmlDeviceGetUnrepairableMemoryFlag_v1, int(Handle, UnrepairableMemory*)) \
  X(nvmlDeviceGetGpuFabricInfo, int(Handle, FabricMembership*)) \
  X(nvmlDeviceGetGpuFabricInfoV, int(Handle, FabricInfo*)) \
  X(nvmlEventSetCreate, int(EventSet*)) \
  X(nvmlDeviceRegisterEvents, int(Handle, unsigned long long, EventSet)) \
  X(nvmlEventSetWait_v2, int(EventSet, EventData*, unsigned)) \
  X(nvmlDeviceGetFieldValues, int(Handle, int, FieldValue*)) \
  X(nvmlDeviceGetNvLinkState, int(Handle, unsigned, int*)) \
  X(nvmlDeviceGetNvLinkRemoteDeviceType, int(Handle, unsigned, int*)) \
  X(nvmlDeviceGetNvLinkRemotePciInfo_v2, int(Handle, unsigned, PciInfo*))
// clang-format on
FLEETPEAK_NVML_FUNCTIONS(FLEETPEAK_DECLARE_SYMBOL)

}  // namespace fleetpeak::worker::nvml
