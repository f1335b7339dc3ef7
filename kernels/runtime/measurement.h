// What a test is asked, and what it answers. Plain C++.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "kernels/runtime/screening.h"

namespace fleetpeak::kernels {

/// A CUDA call failed. The message has the call, the error's name and its number.
struct CudaError : std::runtime_error {
  CudaError(int error_code, const std::string& message) : std::runtime_error(message), code(error_code) {}
  /// A cudaError_t, or `built_without_cuda`.
  int code;
};
inline constexpr int built_without_cuda = -1;

struct KernelInfo {
  /// Names the instruction, as in "wgmma.m64n256k16.bf16".
  std::string name;
  /// Rises whenever a change could move the kernel's figures or its digest.
  int version = 1;
  /// It has run, right and at its rate, on a card of this compute capability.
  bool proven = false;
  /// Portable code on a chip whose fastest instruction may be another: the pipe's rate is at least this.
  bool lower_bound = false;
  /// It waits on barriers of its own, so that a mistake in it could hang or crash its process.
  bool may_stick = false;
};

struct Measurement;

struct Request {
  std::string test;
  std::uint64_t seed = 0;
  /// How long the timed launches last together. Each test has a least number of launches.
  double seconds = 0;
  /// The amount of work behind `Measurement::digest`, in passes of the kernel's loop.
  int digest_passes = 0;
  /// Shows that the check works: flips one bit early in this SM's loop, or in the data of a copy.
  std::optional<int> flip_bit_on_sm;
  /// Called while timed work is in flight on the card, so that telemetry is read under load.
  std::function<void()> under_load;
  /// Called with a soak's measurement so far: as each window ends, and at its first wrong answer. A screen
  /// calls it at each new miscount.
  std::function<void(const Measurement&)> progressed;
  /// The unproven kernels that could stick, but have passed on this card. A soak may run on them.
  std::vector<std::string> passed_kernels;
  /// Those that have at least given the right answer. A screen may run them.
  std::vector<std::string> right_kernels;
  /// A soak runs on cuBLASLt even where one of our kernels would do.
  bool soak_on_library = false;
  /// Of a soak's own operands. Unlike `seed`, which gives the digest, it differs from run to run.
  std::uint64_t fresh_seed = 0;
  /// A screen runs this launch over and over, in the place of fresh ones.
  std::optional<UnitLaunch> replay;
  /// The screen that follows a soak. A long soak gives it most of its time in turns between its own windows.
  const Request* screen = nullptr;
};

struct SmRate {
  int sm = 0;
  /// The median over the timed launches.
  double ops_per_clock = 0;
};

/// One stretch of a long test.
struct Window {
  /// From the start of the test to the end of this window.
  double seconds = 0;
  /// The test whose load it had, and in whose unit its value is.
  std::string load;
  double value = 0;
  std::optional<double> clock_mhz;
};

/// One point of a roofline.
struct CurvePoint {
  double ops_per_byte = 0;
  double value = 0;
};

struct Measurement {
  KernelInfo kernel;
  /// The median launch, in 10^12 operations or 10^9 bytes a second.
  double value = 0;
  /// The robust spread of the launches' values, as a share of the median.
  double spread = 0;
  int launches = 0;
  /// Every SM that worked. Empty for a bandwidth test.
  std::vector<SmRate> sms;
  /// Cycles over nanoseconds, as the SMs counted them.
  std::optional<double> clock_mhz;
  /// Event time over the SMs' own time: near 1 unless another process shares the card. Not for h2d and d2h.
  std::optional<double> event_ratio;
  /// Every answer was checked and right.
  bool verified = false;
  std::vector<int> wrong_sms;
  /// What was wrong, for the report: "3 words differ, the first at byte 0x1f40".
  std::string mismatch;
  /// Of seeded work of a fixed amount: equal on all healthy cards that run this kernel.
  std::optional<std::uint64_t> digest;
  std::vector<Window> windows;
  std::vector<CurvePoint> points;
  /// Further figures by name, such as "coverage".
  std::vector<std::pair<std::string, double>> details;
  /// What those say, for the report: "emulated, 4.8 times slower".
  std::string remark;
  /// Of a screen, whose value is the 10^12 operations that it checked.
  std::optional<Screening> screening;
};

}  // namespace fleetpeak::kernels
