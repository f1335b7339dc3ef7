#include "coordinator/judge/card.h"

#include <algorithm>

#include "catalog/screen.h"

namespace fleetpeak::coordinator {

const peaks::Peak* Card::rated(const pb::Result& result) const {
  const TestStandard& asked = test(result);
  return listed() && asked.peak != nullptr && asked.peak->value && result.unit() == asked.info->unit
             ? asked.peak
             : nullptr;
}

std::optional<double> Card::sms() const {
  if (gpu.has_sms()) return gpu.sms();
  return standard.rating().sms;
}

bool is_wrong(const pb::Result& result) { return result.has_verified() && !result.verified(); }

bool counts_as_speed(const pb::Result& result) {
  return result.excluded().empty() && !is_screen(result.test());
}

bool reaches_table(const pb::Result& result) {
  constexpr double share_of_table = 0.95;
  const double least_rate = share_of_table * result.table_ops_per_clock_per_sm();
  // A kernel can also lose its time between the counts, as by leaving SMs waiting.
  const double least_value = least_rate * result.sms().count() * result.clock_mhz() / 1e6;
  return result.excluded().empty() && result.has_table_ops_per_clock_per_sm() &&
         result.ops_per_clock_per_sm() >= least_rate && result.value() >= least_value;
}

bool is_time(std::string_view unit) {
  return unit.size() <= 3 &&
         (unit == "s" || unit == "ms" || unit == "us" || unit == "ns" || unit == "min" || unit == "h");
}

double speed_of(const pb::Result& result) {
  return is_time(result.unit()) ? 1 / result.value() : result.value();
}

std::optional<double> clock_of(const Card& card, const pb::Result& result) {
  const double mhz = result.has_clock_mhz() ? result.clock_mhz() : result.telemetry().clock_mhz();
  return mhz > 0 && card.test(result).follows_clock() ? std::optional(mhz) : std::nullopt;
}

std::optional<double> rate_of(const Card& card, const pb::Result& result) {
  if (result.has_ops_per_clock_per_sm()) return result.ops_per_clock_per_sm();
  const std::optional<double> mhz = clock_of(card, result);
  if (!mhz) return std::nullopt;
  return speed_of(result) * 1e6 / *mhz / card.sms().value_or(1);
}

pb::Verdict by_size(double loss, double warn, double fail) {
  return loss >= fail ? pb::FAIL : loss >= warn ? pb::WARN : pb::PASS;
}

pb::Finding make_finding(pb::Code code, pb::Verdict severity, const std::string& message,
                         const std::string& action, const std::vector<std::string>& tests) {
  pb::Finding finding;
  finding.set_code(code);
  finding.set_severity(severity);
  finding.set_message(message);
  finding.set_action(action);
  for (const std::string& test : tests) finding.add_tests(test);
  return finding;
}

pb::Result reading_of(const std::string& test, double value, const std::string& unit) {
  pb::Result result;
  result.set_test(test);
  result.set_value(value);
  result.set_unit(unit);
  return result;
}

pb::Target& add_target(pb::Finding& finding, const pb::Result& result, pb::Target::Measure measure,
                       double least) {
  for (pb::Target& target : *finding.mutable_targets()) {
    if (target.test() != result.test() || target.measure() != measure) continue;
    target.set_figure(std::max(target.figure(), least));
    return target;
  }
  pb::Target& target = *finding.add_targets();
  target.set_test(result.test());
  target.set_measure(measure);
  target.set_figure(least);
  const bool per_clock = measure == pb::Target::WORK_PER_CLOCK;
  target.set_found(per_clock ? result.ops_per_clock_per_sm() : result.value());
  target.set_unit(per_clock ? "operations per clock per SM" : result.unit());
  return target;
}

pb::Finding part_of_group_finding(const pb::Finding& of_group) {
  const bool fails = of_group.severity() == pb::FAIL;
  pb::Finding part =
      make_finding(fails ? pb::INCOMPLETE : of_group.code(), fails ? pb::UNTESTED : of_group.severity(),
                   "In its group: " + of_group.message(), of_group.action(),
                   {of_group.tests().begin(), of_group.tests().end()});
  part.set_group(of_group.group());
  return part;
}

const pb::Finding* find_finding(const pb::Gpu& gpu, pb::Code code) {
  const auto found = std::ranges::find(gpu.findings(), code, &pb::Finding::code);
  return found == gpu.findings().end() ? nullptr : &*found;
}

}  // namespace fleetpeak::coordinator
