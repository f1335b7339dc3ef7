#include "worker/simulator/simulated_copies.h"

#include <algorithm>
#include <cmath>

#include "catalog/pcie.h"
#include "catalog/tests.h"

namespace fleetpeak::worker {
namespace {

// Estimates: this project has measured no copy between two cards.
constexpr double nvlink_gb_per_s = 26.562;
constexpr double share_of_nvlink = 0.77;
constexpr double share_of_pcie = 0.75;

const Fault* link_fault(const Slot& slot) { return slot.fault(pb::SLOW_GPU_LINK); }

int active_links(const Slot& slot) {
  return std::max(0, slot.kind.nvlinks - (link_fault(slot) != nullptr ? link_fault(slot)->links_down : 0));
}

double copy_gb_per_s(const Slot& slot) {
  const pb::Gpu& card = slot.kind.card;
  const double speed = active_links(slot) > 0
                           ? active_links(slot) * nvlink_gb_per_s * share_of_nvlink
                           : pcie_gb_per_s(card.max_pcie_generation(), card.max_pcie_width()) * share_of_pcie;
  const Fault* slow = link_fault(slot);
  return slow != nullptr && slow->links_down == 0 ? speed * (1 - slow->loss) : speed;
}

// A fault of the arithmetic does not touch a copy engine, so it has to name this test.
bool damages_copies(const Slot& slot) {
  const Fault* wrong = slot.fault(pb::WRONG_RESULT, test_of_kind(TestKind::gpu_link));
  return wrong != nullptr && !wrong->tests.empty();
}

}  // namespace

Reading simulated_copies(const Slot& own, const std::vector<Slot>& neighbours, Dice& noise) {
  Reading reading;
  for (const Slot& other : neighbours) {
    const double speed = std::min(copy_gb_per_s(own), copy_gb_per_s(other));
    const auto one_way = [&] {
      return kernels::Measurement{.value = speed * (1 + 0.003 * noise.normal()),
                                  .launches = 3,
                                  .verified = !damages_copies(own) && !damages_copies(other)};
    };
    add_copies(reading, bus_id_of(other), {.sent = one_way(), .received = one_way(), .direct = true});
  }
  // A link that is up and slow is sending packets again and again.
  const bool replays = link_fault(own) != nullptr && link_fault(own)->links_down == 0;
  for (int number = 0; number < own.kind.nvlinks; ++number) {
    pb::NvLink& link = reading.nvlinks.emplace_back();
    link.set_link(number);
    link.set_active(number < active_links(own));
    if (!link.active()) continue;
    link.set_remote("switch");
    link.set_gb_per_s(nvlink_gb_per_s);
    link.set_new_errors(replays && number == 0 ? static_cast<unsigned>(2e4 * link_fault(own)->loss) : 0);
    link.set_new_recoveries(0);
  }
  return reading;
}

}  // namespace fleetpeak::worker
