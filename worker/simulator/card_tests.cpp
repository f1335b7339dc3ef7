#include "worker/simulator/card_tests.h"

#include <fmt/format.h>

#include <cmath>
#include <unordered_map>

#include "catalog/tests.h"

namespace fleetpeak::worker {
namespace {

void drop_sm_records(kernels::Measurement& measured) {
  measured.sms.clear();
  measured.clock_mhz.reset();
  measured.digest.reset();
}

// The library's kernels keep no record of the SMs.
void as_library(kernels::Measurement& measured, const SimulatedTest& /*test*/, double /*dram_tb_per_s*/) {
  drop_sm_records(measured);
  measured.wrong_sms.clear();
}

void as_curve(kernels::Measurement& measured, const SimulatedTest& /*test*/, double dram_tb_per_s) {
  drop_sm_records(measured);
  for (int power = -1; power <= 11; ++power) {
    const double ops_per_byte = std::ldexp(1, power);
    // A real curve rounds the ridge off.
    const double value =
        std::pow(std::pow(ops_per_byte * dram_tb_per_s, -6) + std::pow(measured.value, -6), -1. / 6);
    measured.points.push_back({ops_per_byte, value});
  }
  measured.value = measured.points.back().value;
}

void as_emulated(kernels::Measurement& measured, const SimulatedTest& test, double /*dram_tb_per_s*/) {
  measured.remark = fmt::format("emulated, {:.1f} times slower", 1 / test.reaches);
}

void as_unpacked(kernels::Measurement& measured, const SimulatedTest& test, double /*dram_tb_per_s*/) {
  if (test.pipe == "dp4a") measured.remark = fmt::format("dp4a is {:.1f} times faster", 1 / test.reaches);
}

std::unordered_map<std::string, SimulatedTest> list_simulated_tests() {
  std::unordered_map<std::string, SimulatedTest> tests{
      {"fp32", {.reaches = 0.992}},
      {"fp16", {.reaches = 0.992}},
      {"bf16", {.reaches = 0.992}},
      {"dram_read", {.reaches = 0.94, .reaches_with_gddr = 0.87}},
      {"dram_write", {.reaches = 0.965, .reaches_with_gddr = 0.85}},
      {"dram_copy", {.reaches = 0.895, .reaches_with_gddr = 0.8}},
      {"memory_pattern", {.reaches = 0.895, .reaches_with_gddr = 0.8, .as_fast_as = "dram_copy"}},
      {"l2_read", {.reaches = 36}},
      {"gemm_fp64", {.reaches = 0.9, .shape = as_library}},
      {"gemm_fp32", {.reaches = 0.79, .shape = as_library}},
      {"gemm_tf32", {.reaches = 0.79, .shape = as_library}},
      {"gemm_fp16", {.reaches = 0.79, .shape = as_library}},
      {"gemm_bf16", {.reaches = 0.79, .shape = as_library}},
      {"gemm_fp8", {.reaches = 0.68, .shape = as_library}},
      {"gemm_int8", {.reaches = 0.68, .shape = as_library}},
      {"gemm_fp4", {.reaches = 0.68, .shape = as_library}},
      {"int64", {.reaches = 0.233, .pipe = "int32", .shape = as_emulated}},
      {"int8_scalar", {.reaches = 0.25, .pipe = "dp4a", .shape = as_unpacked}},
      {"sweep_fp32", {.reaches = 0.95, .shape = as_curve}},
      {"sweep_tensor_fp16", {.reaches = 0.95, .shape = as_curve}},
      {"h2d", {}},
      {"d2h", {}},
      {"p2p", {}},
      {"sustained", {}},
      {"screen", {}},
  };
  for (const TestInfo& test : known_tests()) {
    if (test.kind == TestKind::pipe)
      tests.try_emplace(test.name, SimulatedTest{.reaches = test.is_sparse ? 0.97 : 0.9996});
    if (const auto found = tests.find(test.name); found != tests.end() && found->second.pipe.empty())
      found->second.pipe = test.pipe;
  }
  return tests;
}

}  // namespace

const SimulatedTest* find_simulated_test(const std::string& name) {
  static const auto tests = list_simulated_tests();
  const auto found = tests.find(name);
  return found == tests.end() ? nullptr : &found->second;
}

}  // namespace fleetpeak::worker
