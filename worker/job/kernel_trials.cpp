#include "worker/job/kernel_trials.h"

#include <fmt/format.h>

#include <fleetpeak/peaks.hpp>

#include "catalog/tests.h"
#include "kernels/catalog/catalog.h"
#include "kernels/screen/unit_names.h"
#include "worker/child/supervisor.h"

namespace fleetpeak::worker {
namespace {

// Well below this, the library draws more power than our kernel does.
constexpr double near_its_rate = 0.9;

kernels::SoakLoad own_load(const pb::CardAddress& card) {
  return kernels::soak_loads(static_cast<int>(card.cc())).at(0);
}

std::optional<double> architectures_rate(const std::string& pipe, int cc) {
  static const peaks::Table table = peaks::Table::builtin();
  const std::vector<peaks::Variant> variants = table.variants(cc);
  if (variants.empty() || !variants[0].rates.contains(pipe)) return std::nullopt;
  return variants[0].rates.at(pipe).value;
}

std::string failure_of(const pb::Result& result, int cc) {
  if (result.kernel() != kernels::find_kernel(result.test(), cc).value().name) return "is not in this build";
  if (!result.verified()) return "gave a wrong answer";
  const std::optional<double> rate = architectures_rate(result.test(), cc);
  if (!(rate > 0.0)) return "has no known rate on this chip";
  const double share = result.ops_per_clock_per_sm() / *rate;
  return share < near_its_rate ? fmt::format("reached only {:.0f}% of its rate", 100 * share) : "";
}

}  // namespace

bool could_stick(const std::string& test, const pb::CardAddress& card) {
  const std::optional<kernels::KernelInfo> kernel = kernels::find_kernel(test, static_cast<int>(card.cc()));
  return kernel && kernel->may_stick && !kernel->proven;
}

void KernelTrials::note(const pb::CardAddress& card, const pb::Event& outcome) {
  const std::string& test = test_of(outcome);
  const bool is_soak = has_trait(test, &TestInfo::is_soak);
  if (is_soak && outcome.has_result()) return;
  Trials& trials = by_uuid_[card.uuid()];
  trials.stuck |= outcome.skip().cause() == pb::Skip::HUNG || outcome.skip().cause() == pb::Skip::DIED;
  if (is_kind(test, TestKind::screen)) return;
  if (outcome.has_result())
    trials.right.try_emplace(outcome.result().kernel(), true).first->second &= outcome.result().verified();
  const std::string failure = outcome.has_result()
                                  ? failure_of(outcome.result(), static_cast<int>(card.cc()))
                                  : fmt::format("gave no result ({})", outcome.skip().reason());
  const auto record = [&](std::string& kept) { kept = kept.empty() ? failure : kept; };
  if (!is_soak) return record(trials.failures[test]);
  // Any of its loads may have been the cause.
  for (auto& [load, kept] : trials.failures) record(kept);
}

const KernelTrials::Trials& KernelTrials::trials_of(const pb::CardAddress& card) const {
  static const Trials none;
  const auto found = by_uuid_.find(card.uuid());
  return found == by_uuid_.end() ? none : found->second;
}

std::vector<std::string> KernelTrials::missing_trials(const pb::CardAddress& card,
                                                      const std::string& test) const {
  std::vector<std::string> tests = is_kind(test, TestKind::screen)
                                       ? kernels::screen_units(static_cast<int>(card.cc()))
                                       : std::vector{own_load(card).test};
  std::erase_if(tests, [&](const std::string& pipe) {
    return !could_stick(pipe, card) || trials_of(card).failures.contains(pipe);
  });
  return tests;
}

std::vector<std::string> KernelTrials::passed_kernels(const pb::CardAddress& card) const {
  std::vector<std::string> passed;
  for (const auto& [test, failure] : trials_of(card).failures) {
    if (failure.empty())
      passed.push_back(kernels::find_kernel(test, static_cast<int>(card.cc())).value().name);
  }
  return passed;
}

std::vector<std::string> KernelTrials::right_kernels(const pb::CardAddress& card) const {
  std::vector<std::string> kernels;
  for (const auto& [kernel, right] : trials_of(card).right) {
    if (right) kernels.push_back(kernel);
  }
  return kernels;
}

std::string KernelTrials::why_passed_over(const pb::CardAddress& card) const {
  const auto& [test, kernel] = own_load(card);
  const auto& failures = trials_of(card).failures;
  const auto found = failures.find(test);
  if (found == failures.end() || found->second.empty()) return {};
  return fmt::format("not on {}, which {}", kernel.name, found->second);
}

bool KernelTrials::has_stuck(const pb::CardAddress& card) const { return trials_of(card).stuck; }

}  // namespace fleetpeak::worker
