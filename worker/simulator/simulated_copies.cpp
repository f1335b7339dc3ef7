#include "worker/simulator/simulated_copies.h"

#include <algorithm>
#include <cmath>

#include "catalog/pcie.h"
#include "catalog/tests.h"

namespace fleetpeak::worker {
namespace {

// Estimates: this project has measured no copy between two cards.
constexpr double share_of_pcie = 0.75;
constexpr double indirect_share_of_pcie = 0.59;
// Over NVLink-C2C the PCIe link only manages the card.
constexpr unsigned management_width = 1;

const Fault* link_fault(const Slot& slot) {
  const Fault* fault = slot.fault(pb::SLOW_GPU_LINK, test_of_kind(TestKind::gpu_link));
  return fault != nullptr && fault->cause != Cause::no_nvls ? fault : nullptr;
}

// Cards that were built for NVLink have no other direct way.
bool goes_through_host(const Slot& slot) {
  return (slot.kind.nvlinks > 0 && slot.nvlinks_up() == 0) ||
         (link_fault(slot) != nullptr && link_fault(slot)->cause == Cause::indirect);
}

double copy_gb_per_s(const Slot& slot) {
  const pb::Gpu& card = slot.kind.card;
  const double pcie = pcie_gb_per_s(card.max_pcie_generation(), card.max_pcie_width());
  if (goes_through_host(slot))
    return pcie_gb_per_s(slot.kind.host_pcie_generation, slot.kind.host_pcie_width) * indirect_share_of_pcie;
  const double speed =
      slot.nvlinks_up() > 0 ? slot.nvlinks_up() * slot.kind.sound.nvlink_copy_gb_per_s : pcie * share_of_pcie;
  const Fault* slow = link_fault(slot);
  return slow != nullptr && slow->links_down == 0 ? speed * (1 - slow->loss) : speed;
}

// A fault of the arithmetic does not touch a copy engine, so it has to name this test.
bool damages_copies(const Slot& slot) {
  const Fault* wrong = slot.fault(pb::WRONG_RESULT, test_of_kind(TestKind::gpu_link));
  return wrong != nullptr && !wrong->tests.empty();
}

}  // namespace

void copy_with_host(const Slot& slot, const std::string& test, Dice& noise, Reading& reading) {
  const pb::Gpu& card = slot.kind.card;
  const Fault* slow = slot.fault(pb::SLOW_HOST_LINK, test);
  const unsigned width = card.c2c()                            ? management_width
                         : slow != nullptr && slow->pcie_width ? *slow->pcie_width
                                                               : card.max_pcie_width();
  double speed = slot.kind.sound.host_copies.at(test) * (1 + 0.008 * noise.normal());
  if (slow != nullptr && (card.c2c() || width == card.max_pcie_width())) speed *= 1 - slow->loss;
  if (!card.c2c()) {
    speed *= pcie_gb_per_s(slot.kind.host_pcie_generation, std::min(width, slot.kind.host_pcie_width));
    // The host's other users held three of eight real readings at 40 to 45 GB/s, launch after launch.
    Dice host = slot.dice.of(test);
    if (host.uniform() < 0.25) speed *= 0.74 + 0.09 * host.uniform();
  }
  reading.measurement.value = speed;
  reading.telemetry.set_pcie_generation(card.max_pcie_generation());
  reading.telemetry.set_pcie_width(width);
}

Reading simulated_copies(const Slot& own, const std::vector<Slot>& neighbours, Dice& noise) {
  Reading reading;
  for (const Slot& other : neighbours) {
    const double speed = std::min(copy_gb_per_s(own), copy_gb_per_s(other));
    const auto one_way = [&] {
      return kernels::Measurement{.value = speed * (1 + 0.003 * noise.normal()),
                                  .launches = 3,
                                  .verified = !damages_copies(own) && !damages_copies(other)};
    };
    add_copies(reading, bus_id_of(other),
               {.sent = one_way(),
                .received = one_way(),
                .direct = !goes_through_host(own) && !goes_through_host(other)});
  }
  // A link that is up and slow is sending packets again and again.
  const bool replays =
      link_fault(own) != nullptr && link_fault(own)->links_down == 0 && !goes_through_host(own);
  for (int number = 0; number < own.kind.nvlinks; ++number) {
    pb::NvLink& link = reading.nvlinks.emplace_back();
    link.set_link(number);
    link.set_active(number < own.nvlinks_up());
    if (!link.active()) continue;
    link.set_remote("switch");
    link.set_gb_per_s(own.kind.sound.nvlink_gb_per_s);
    link.set_new_errors(replays && number == 0 ? static_cast<unsigned>(2e4 * link_fault(own)->loss) : 0);
    link.set_new_recoveries(0);
  }
  return reading;
}

}  // namespace fleetpeak::worker
