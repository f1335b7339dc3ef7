#include "coordinator/judge/standards.h"

#include "catalog/device.h"

namespace fleetpeak::coordinator {

CardStandard::CardStandard(const pb::Gpu& gpu, const peaks::Table& table, const Policy& policy)
    : policy_(policy),
      rating_(table.rate(device_of(gpu))),
      limits_(policy.limits(rating_.model, rating_.memory_type)) {}

const TestStandard& CardStandard::test(const std::string& name) const {
  // Each rule asks for the same test several times in a row.
  if (last_asked_ != nullptr && last_asked_->first == name) return last_asked_->second;
  auto entry = tests_.find(name);
  if (entry == tests_.end()) {
    TestStandard standard;
    standard.info = find_test(name);
    standard.limits = policy_.limits(rating_.model, rating_.memory_type, name);
    if (standard.info != nullptr && rating_.peaks.contains(standard.info->pipe)) {
      standard.peak = &rating_.peaks.at(standard.info->pipe);
    }
    entry = tests_.emplace(name, standard).first;
  }
  last_asked_ = &*entry;
  return entry->second;
}

bool CardStandard::lacks(const std::string& name) const {
  const TestInfo* info = test(name).info;
  return rating_.listed && info != nullptr && !info->is_soak && rating_.lacks.contains(info->pipe);
}

const CardStandard& Standards::of(const pb::Gpu& gpu) const {
  const std::tuple kind(gpu.model(), gpu.cc(), gpu.sms(), gpu.max_clock_mhz(), gpu.memory_clock_mhz(),
                        gpu.memory_bus_bits());
  return kinds_.try_emplace(kind, gpu, table_, policy_).first->second;
}

Limits Standards::limits(const pb::Node& node, const std::string& test) const {
  if (!node.gpus().empty()) return of(node.gpus(0)).test(test).limits;
  if (node.gpu_model().empty()) return policy_.limits("", "", test);
  pb::Gpu named;
  named.set_model(node.gpu_model());
  return of(named).test(test).limits;
}

}  // namespace fleetpeak::coordinator
