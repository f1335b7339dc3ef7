#include "coordinator/defects/carriers.h"

#include <algorithm>

namespace fleetpeak::coordinator {

bool is_stand_in(const std::string& uuid) { return uuid.starts_with("unknown-"); }

bool is_same_board(const pb::Defect& defect, const pb::Gpu& gpu) {
  return !gpu.serial().empty() && gpu.serial() == defect.serial() &&
         (is_slice(gpu.uuid()) || is_slice(defect.uuid()));
}

std::vector<const pb::Gpu*> carriers_of(const pb::Defect& defect, const pb::Node& node) {
  std::vector<const pb::Gpu*> cards;
  if (defect.subject() != pb::Defect::CARD) return cards;
  for (const pb::Gpu& gpu : node.gpus()) {
    if (!defect.card_left() && gpu.uuid() == defect.uuid()) return {&gpu};
    if (gpu.pci_bus_id() == defect.pci_bus_id() && (defect.card_left() || is_same_board(defect, gpu)))
      cards.push_back(&gpu);
  }
  return cards;
}

}  // namespace fleetpeak::coordinator
