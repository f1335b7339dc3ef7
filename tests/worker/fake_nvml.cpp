// A libnvidia-ml.so.1 for a sick node, with few of NVML's functions. Card 0 is fine, card 1 has fallen off
// the bus, card 2 is in MIG mode with no instance, and asking for card 3 never returns. Card 0's figures are
// those of a real GB200, but that its application clock is set low.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "worker/gpu/nvml_abi.h"

namespace nvml = fleetpeak::worker::nvml;

extern "C" {

int nvmlInit_v2() { return std::getenv("FAKE_NVML_MISMATCH") != nullptr ? 18 : 0; }

const char* nvmlErrorString(int status) {
  return status == 18 ? "Driver/library version mismatch" : "GPU is lost";
}

int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = 4;
  return nvmlInit_v2();
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, const unsigned** device) {
  static constexpr unsigned indexes[] = {0, 1, 2};
  if (index == 3) pause();
  *device = &indexes[index];
  return index == 1 ? 15 : 0;
}

int nvmlDeviceGetUUID(const unsigned* device, char* text, unsigned size) {
  std::snprintf(text, size, "GPU-fake-%u", *device);
  return 0;
}

int nvmlDeviceGetMigMode(const unsigned* device, unsigned* now, unsigned* pending) {
  *now = *pending = *device == 2 ? 1 : 0;
  return 0;
}

int nvmlDeviceGetEnforcedPowerLimit(const unsigned* /*device*/, unsigned* /*milliwatts*/) { return 3; }

int nvmlDeviceGetHandleByUUID(const char* /*uuid*/, const unsigned** device) {
  return nvmlDeviceGetHandleByIndex_v2(0, device);
}

// FAKE_NVML_HOLDER: a process holds card 0. One that is "leaving" has gone when it is asked for the third
// time.
int nvmlDeviceGetComputeRunningProcesses_v3(const unsigned* device, unsigned* count,
                                            nvml::ProcessInfo* found) {
  static int asked = 0;
  const char* holder = *device == 0 ? std::getenv("FAKE_NVML_HOLDER") : nullptr;
  *count = holder != nullptr && (std::string_view(holder) != "leaving" || ++asked < 3) ? 1 : 0;
  found->pid = 4321;
  return 0;
}

// One degree less whenever it is asked.
int nvmlDeviceGetMarginTemperature(const unsigned* /*device*/, nvml::Margin* margin) {
  static int degrees = 1;
  margin->degrees = --degrees;
  return margin->version == 0x1000008 ? 0 : 25;
}

int nvmlDeviceGetCurrentClocksThrottleReasons(const unsigned* /*device*/, unsigned long long* reasons) {
  static int asked = 0;
  *reasons = ++asked % 2 == 0 ? nvml::set_clock_reason : 0;
  return 0;
}

int nvmlDeviceGetApplicationsClock(const unsigned* /*device*/, int /*clock*/, unsigned* mhz) {
  *mhz = 1200;
  return 0;
}

int nvmlDeviceGetDefaultApplicationsClock(const unsigned* /*device*/, int /*clock*/, unsigned* mhz) {
  *mhz = 2062;
  return 0;
}

int nvmlDeviceGetC2cModeInfoV(const unsigned* device, nvml::C2cMode* mode) {
  mode->enabled = *device == 0 ? 1 : 0;
  return 0;
}

// Four NVLinks: 0 is sound, 1 is down, 2 has 40 more replays whenever it is asked, and 3 is asleep.
int nvmlDeviceGetNvLinkState(const unsigned* /*device*/, unsigned link, int* active) {
  *active = link % 2 == 1 ? 0 : 1;
  return link < 4 ? 0 : 2;
}

int nvmlDeviceGetNvLinkRemoteDeviceType(const unsigned* /*device*/, unsigned /*link*/, int* type) {
  *type = nvml::nvlink_to_switch;
  return 0;
}

static void answer_field(const unsigned* device, nvml::FieldValue* value) {
  static std::uint64_t replays = 1000;
  const auto answer = [&](unsigned number) {
    value->type = nvml::unsigned_value;
    value->as_unsigned = number;
  };
  const bool of_module = value->scope == nvml::module_scope;
  if (value->field == nvml::nvlink_common_speed_field) {
    answer(25'000);
  } else if (value->field == nvml::nvlink_state_field) {
    answer(value->scope == 3 ? nvml::nvlink_asleep : 0);
  } else if (value->field == nvml::memory_temperature_field) {
    answer(27);
  } else if (value->field == nvml::instant_power_field) {
    answer(of_module ? 467'680 : 165'930);
  } else if (*device == 0 &&
             (value->field == nvml::power_limit_field || value->field == nvml::default_power_limit_field)) {
    answer(of_module ? 2'500'000 : 1'200'000);
  } else if (value->field == nvml::nvlink_replays_field) {
    value->widest = value->scope == 2 ? replays += 40 : 7;
  } else {
    value->status = 3;
  }
}
int nvmlDeviceGetFieldValues(const unsigned* device, int count, nvml::FieldValue* values) {
  for (int i = 0; i < count; ++i) answer_field(device, values + i);
  return 0;
}
}
