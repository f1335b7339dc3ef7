#include "coordinator/store/measurements.h"

#include <algorithm>
#include <memory>

#include "proto/unfinished.h"

namespace fleetpeak::coordinator {
namespace {

// A test has one outcome for each attempt. An unfinished result can stand beside a skip.
template <typename Owner>
bool take_new(pb::Outcomes& outcomes, Owner& owner) {
  bool taken = false;
  const auto take = [&]<typename Outcome>(google::protobuf::RepeatedPtrField<Outcome>& from, auto& to) {
    to.Reserve(to.size() + from.size());
    std::reverse(from.pointer_begin(), from.pointer_end());
    while (!from.empty()) {
      std::unique_ptr<Outcome> outcome(from.ReleaseLast());
      const auto same = [&](const auto& other) {
        return other.test() == outcome->test() && other.attempt() == outcome->attempt();
      };
      const auto result = std::ranges::find_if(*owner.mutable_results(), same);
      const bool has_result = result != owner.mutable_results()->end();
      const bool has_skip = std::ranges::any_of(owner.skipped(), same);
      if constexpr (std::is_same_v<Outcome, pb::Result>) {
        if ((has_skip && !is_unfinished(*outcome)) || (has_result && !supersedes(*outcome, *result)))
          continue;
        if (has_result) to.erase(result);
      } else if (has_skip || (has_result && !is_unfinished(*result))) {
        continue;
      }
      to.AddAllocated(outcome.release());
      taken = true;
    }
  };
  take(*outcomes.mutable_results(), *owner.mutable_results());
  take(*outcomes.mutable_skipped(), *owner.mutable_skipped());
  return taken;
}

}  // namespace

bool take_outcomes(pb::Outcomes& outcomes, pb::Node& node) { return take_new(outcomes, node); }

bool is_later(const pb::Node& inventory, const pb::Node& node) {
  return inventory.ranks_reported() > node.ranks_reported() ||
         (!inventory.own_failure().empty() && node.own_failure().empty());
}

void renew_inventory(pb::Node& node, pb::Node inventory) {
  inventory.mutable_gpus()->Swap(node.mutable_gpus());
  inventory.mutable_results()->Swap(node.mutable_results());
  inventory.mutable_skipped()->Swap(node.mutable_skipped());
  inventory.mutable_inspections()->Swap(node.mutable_inspections());
  inventory.set_allocated_network(node.release_network());
  node = std::move(inventory);
}

void Measurements::add_inventory(pb::Node& inventory) {
  google::protobuf::RepeatedPtrField<pb::Gpu> gpus;
  gpus.Swap(inventory.mutable_gpus());
  pb::Node*& node = nodes_[inventory.host()];
  if (node == nullptr) {
    *(node = report_.add_nodes()) = std::move(inventory);
  } else if (is_later(inventory, *node)) {
    renew_inventory(*node, std::move(inventory));
  }
  for (pb::Gpu& gpu : gpus) {
    // Two containers on one machine can see one card under two host names. It stays with the first.
    if (pb::Gpu*& card = cards_[gpu.uuid()]; card == nullptr) *(card = node->add_gpus()) = std::move(gpu);
  }
}

void Measurements::add(pb::Update update) {
  for (pb::Node& inventory : *update.mutable_inventory()) add_inventory(inventory);
  for (pb::Outcomes& outcomes : *update.mutable_outcomes()) {
    outcomes.host().empty() ? take_new(outcomes, *cards_.at(outcomes.uuid()))
                            : take_new(outcomes, *nodes_.at(outcomes.host()));
  }
  for (const pb::NetworkPart& part : update.networks())
    merge_network(part.network(), *nodes_.at(part.host())->mutable_network());
  for (pb::InspectionPart& part : *update.mutable_inspections()) {
    auto& known = *nodes_.at(part.host())->mutable_inspections();
    const auto is_same = [&](const pb::Inspection& other) {
      return other.stage() == part.inspection().stage() && other.rank() == part.inspection().rank();
    };
    if (std::ranges::none_of(known, is_same)) known.AddAllocated(part.release_inspection());
  }
}

}  // namespace fleetpeak::coordinator
