// `int64` and `int8_scalar`, each beside the kernels that put its figure in proportion.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "common/statistics.h"
#include "kernels/harness/rig.h"
#include "kernels/integer/integer.h"
#include "kernels/integer/integer_workload.h"

namespace fleetpeak::kernels {
namespace {

/// Measures several kernels for one test. The first gives its figure, and a wrong answer in any makes it
/// wrong.
class SideBySide {
 public:
  SideBySide(const Rig& rig, Request request, int kernels, const Pipe& first)
      : rig_(rig), request_(std::move(request)) {
    request_.seconds /= kernels;
    result_ = rig_.pipes.measure(first, request_);
    request_.digest_passes = 0;
  }

  Measurement measure(const Pipe& pipe) {
    Measurement other = rig_.pipes.measure(pipe, request_);
    if (result_.verified && !other.verified)
      result_.mismatch = fmt::format("in {}, {}", pipe.kernel, other.mismatch);
    result_.verified &= other.verified;
    // Another process that comes during any of them spoils the ratios.
    result_.event_ratio = std::max(result_.event_ratio, other.event_ratio);
    std::set<int> wrong_sms(result_.wrong_sms.begin(), result_.wrong_sms.end());
    wrong_sms.insert(other.wrong_sms.begin(), other.wrong_sms.end());
    result_.wrong_sms.assign(wrong_sms.begin(), wrong_sms.end());
    return other;
  }

  Measurement& result() { return result_; }

 private:
  const Rig& rig_;
  Request request_;
  Measurement result_;
};

/// By work per clock, so that a clock that moves between the two does not count. Nothing if one was not
/// timed.
std::optional<double> times_faster(const Measurement& fast, const Measurement& slow) {
  if (fast.sms.empty() || slow.sms.empty()) return std::nullopt;
  const auto rate = [](const Measurement& measured) {
    std::vector<double> rates;
    rates.reserve(measured.sms.size());
    for (const SmRate& sm : measured.sms) rates.push_back(sm.ops_per_clock);
    return median(std::move(rates));
  };
  return rate(fast) / rate(slow);
}

}  // namespace

std::optional<Measurement> measure_int64(const Rig& rig, const Request& request) {
  SideBySide all(rig, request, 4, integer::multiply64_pipe());
  const Measurement multiply32 = all.measure(integer::multiply32_pipe());
  const Measurement add64 = all.measure(integer::add64_pipe());
  const Measurement add32 = all.measure(integer::add32_pipe());
  Measurement& result = all.result();
  const std::optional<double> multiply_slowdown = times_faster(multiply32, result);
  const std::optional<double> add_slowdown = times_faster(add32, add64);
  if (multiply_slowdown && add_slowdown) {
    result.details = {{"int32_multiply_add", multiply32.value},
                      {"multiply_add_slowdown", *multiply_slowdown},
                      {"int64_add", add64.value},
                      {"int32_add", add32.value},
                      {"add_slowdown", *add_slowdown}};
    result.remark = integer::int64_remark(*multiply_slowdown, *add_slowdown);
  }
  return result;
}

std::optional<Measurement> measure_int8_scalar(const Rig& rig, const Request& request) {
  const Pipe* dp4a = rig.pipe_of("dp4a");
  if (dp4a == nullptr) return rig.pipes.measure(integer::scalar_dot_pipe(), request);
  SideBySide both(rig, request, 2, integer::scalar_dot_pipe());
  const Measurement packed = both.measure(*dp4a);
  Measurement& result = both.result();
  if (const std::optional<double> speedup = times_faster(packed, result)) {
    result.details = {{"dp4a", packed.value}, {"dp4a_speedup", *speedup}};
    result.remark = fmt::format("dp4a is {:.1f} times faster", *speedup);
  }
  return result;
}

}  // namespace fleetpeak::kernels
