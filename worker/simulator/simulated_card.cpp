#include "worker/simulator/simulated_card.h"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <cstdlib>

#include "catalog/pcie.h"
#include "catalog/tests.h"
#include "kernels/catalog/catalog.h"
#include "kernels/soak/soak_plan.h"
#include "worker/simulator/card_tests.h"
#include "worker/simulator/healthy.h"
#include "worker/simulator/simulated_copies.h"

namespace fleetpeak::worker {
namespace {

const SimulatedTest& simulation_of(const std::string& test) {
  const SimulatedTest* simulated = find_simulated_test(test);
  if (simulated == nullptr) throw std::logic_error(test + " has no simulation");
  return *simulated;
}

/// The work of a test that does not compute.
const SimulatedTest no_load;

class SimulatedCard : public Card {
 public:
  SimulatedCard(const Slot& slot, std::vector<Slot> neighbours, const std::string& occasion)
      : slot_(slot),
        neighbours_(std::move(neighbours)),
        noise_(slot.dice.of(occasion)),
        silicon_(Dice(slot.dice.of("silicon")).normal()) {}

  std::optional<Reading> run(const kernels::Request& request) override {
    test_ = request.test;
    const TestInfo& test = *find_test(test_);
    const SimulatedTest& simulated = simulation_of(test_);
    if (test.is_soak) return soak(request);
    const std::optional<kernels::KernelInfo> kernel = kernels::find_kernel(test_, slot_.kind.cc);
    const bool computes = test.kind == TestKind::pipe || test.kind == TestKind::application;
    SimulatedTest load = computes ? simulated : no_load;
    // Before Volta, integer work has no pipe to itself, and is a long sequence of other instructions.
    if (computes && test.pipe.empty() && !slot_.kind.pipes.contains(load.pipe))
      load = {.reaches = load.reaches / 4, .pipe = "fp32"};
    if (!kernel || (computes && !slot_.kind.pipes.contains(load.pipe))) return std::nullopt;
    break_down_if_due();
    if (test.kind == TestKind::gpu_link) {
      Reading copies = simulated_copies(slot_, neighbours_, noise_);
      copies.measurement.kernel = *kernel;
      return copies;
    }

    Reading reading{.measurement = {.kernel = *kernel, .spread = 0.001, .launches = 7, .verified = true}};
    const double clock_mhz = settle_clock(load, reading.telemetry);
    if (computes) compute(load, request, clock_mhz, reading.measurement);
    if (test.kind == TestKind::memory) move_memory(test, clock_mhz, reading);
    if (test.kind == TestKind::host_link) cross_link(reading);
    if (test.kind == TestKind::other) reach(simulated.reaches, reading.measurement);
    if (simulated.shape != nullptr)
      simulated.shape(reading.measurement, load,
                      slot_.kind.dram_gb_per_s * share_of_dram("dram_read") / 1000);
    if (test.kind != TestKind::host_link) disturb(reading);
    return reading;
  }

 private:
  const Fault* fault(pb::Code code) const {
    const Fault* found = slot_.fault(code, test_);
    // Cooling that only a soak shows to be poor takes a while to give out.
    return code == pb::THERMAL_THROTTLE && still_cool_ && found != nullptr && !found->tests.empty() ? nullptr
                                                                                                    : found;
  }
  double kept(pb::Code code) const { return fault(code) != nullptr ? 1 - fault(code)->loss : 1; }
  double jitter(double share) { return 1 + share * noise_.normal(); }
  int weak_sm() const {
    return static_cast<int>(Dice(slot_.dice.of("weak SM")).bits() % slot_.kind.card.sms());
  }

  void break_down_if_due() const {
    if (fault(pb::GPU_LOST) != nullptr) {
      prctl(PR_SET_DUMPABLE, 0);
      std::raise(SIGSEGV);
    }
    while (fault(pb::GPU_HANG) != nullptr) pause();
  }

  /// `soaked_seconds` is how long a lasting load has been on.
  double settle_clock(const SimulatedTest& load, pb::Telemetry& telemetry,
                      std::optional<double> soaked_seconds = {}) {
    const pb::Gpu& card = slot_.kind.card;
    const auto pipe = slot_.kind.pipes.find(load.pipe);
    const bool computes = pipe != slot_.kind.pipes.end();
    const bool tensor = has_trait(load.pipe, &TestInfo::on_tensor_cores);
    const bool small = card.default_power_limit_w() <= small_card_w;
    const bool capped = computes && (small || (tensor && soaked_seconds));
    double mhz = computes ? pipe->second.clock_mhz : card.max_clock_mhz();
    if (capped) {
      const double head_start = soaked_seconds ? (small ? 0.4 : 0.07) * std::exp(-*soaked_seconds / 3) : 0;
      mhz *= (!small   ? sustained_share
              : tensor ? 0.6
                       : 0.8) *
             (1 + head_start) * (1 + capped_spread * silicon_) * jitter(0.003);
    } else {
      mhz *= tensor ? tensor_burst_share * (1 + 0.006 * silicon_) * jitter(0.008) : jitter(0.0002);
    }
    const double share =
        kept(pb::POWER_BRAKE) * kept(pb::THERMAL_THROTTLE) * kept(pb::POWER_LIMIT) * kept(pb::LOW_CLOCK);
    const bool hot = fault(pb::THERMAL_THROTTLE) != nullptr;
    const bool limited = fault(pb::POWER_LIMIT) != nullptr;
    telemetry.set_clock_mhz(std::round(mhz * share / 15) * 15);
    telemetry.set_power_w(std::round(card.default_power_limit_w() * (capped ? 0.99 : 0.55) * share * share));
    telemetry.set_temp_c(
        std::round((hot ? 86 : 45 + std::min(soaked_seconds.value_or(0), 22.0)) + 1.5 * noise_.normal()));
    telemetry.set_power_cap_share(limited || (capped && share == 1) ? 1 : 0);
    telemetry.set_thermal_share(hot ? 0.8 + 0.2 * noise_.uniform() : 0);
    telemetry.set_power_brake_share(fault(pb::POWER_BRAKE) != nullptr ? 1 : 0);
    return mhz * share;
  }

  std::optional<Reading> soak(const kernels::Request& request) {
    std::vector<kernels::SoakLoad> loads = kernels::soak_loads(slot_.kind.cc);
    std::erase_if(loads, [&](const kernels::SoakLoad& load) {
      return load.test != kernels::soak_memory_load && !slot_.kind.pipes.contains(load.test);
    });
    // A fleet file may describe a chip without the pipe that its compute capability has.
    const auto first = std::ranges::find_if(
        loads, [](const kernels::SoakLoad& load) { return load.test != kernels::soak_memory_load; });
    if (first == loads.end()) return std::nullopt;
    std::iter_swap(loads.begin(), first);
    loads[0].kernel.lower_bound |= !loads[0].test.ends_with("16");
    break_down_if_due();

    Reading reading;
    std::vector<kernels::Window> windows;
    for (const auto& [seconds, load] : kernels::plan_windows(request.seconds, loads.size())) {
      const auto& [test, kernel] = loads[load];
      still_cool_ = seconds <= std::min(0.4 * request.seconds, latest_onset_seconds);
      const SimulatedTest& work = test == kernels::soak_memory_load ? no_load : simulation_of(test);
      const double mhz = settle_clock(work, reading.window_telemetry.emplace_back(), seconds);
      reading.measurement = {.kernel = kernel, .spread = 0.003, .launches = 6000, .verified = true};
      if (work.pipe.empty()) {
        windows.push_back({seconds, test, memory_rate(test, mhz)});
      } else {
        compute(work, request, mhz, reading.measurement);
        windows.push_back({seconds, test, reading.measurement.value, mhz});
      }
    }
    reading.measurement.windows = std::move(windows);
    disturb(reading);
    return reading;
  }

  void compute(const SimulatedTest& load, const kernels::Request& request, double clock_mhz,
               kernels::Measurement& measured) {
    const int sms = static_cast<int>(slot_.kind.card.sms());
    const double rate = slot_.kind.pipes.at(load.pipe).ops_per_clock_per_sm * kept(pb::LOW_RATE) *
                        jitter(0.00003) *
                        (measured.kernel.lower_bound && has_trait(load.pipe, &TestInfo::on_tensor_cores)
                             ? portable_tensor_share
                             : load.reaches);
    measured.sms.resize(sms);
    for (int sm = 0; sm < sms; ++sm) measured.sms[sm] = {sm, rate * (1 - 0.0001 * (sm % 8))};
    measured.sms[weak_sm()].ops_per_clock *= kept(pb::SLOW_SM);
    measured.clock_mhz = clock_mhz;
    // Some time goes on starting the SMs. The faults that leave no other sign lengthen it.
    measured.value = rate * (sms - 1 + kept(pb::SLOW_SM)) * clock_mhz * 1e-6 * 0.997 * kept(pb::SLOW) *
                     kept(pb::REGRESSION);
    measured.digest = Dice(request.seed).of(measured.kernel.name).of(request.digest_passes).bits();
    if (fault(pb::WRONG_RESULT) != nullptr) {
      measured.verified = false;
      measured.wrong_sms = {weak_sm()};
    }
  }

  void reach(double figure, kernels::Measurement& measured) {
    measured.value = figure * jitter(0.003) * kept(pb::SLOW) * kept(pb::REGRESSION);
    measured.verified = fault(pb::WRONG_RESULT) == nullptr;
  }

  double share_of_dram(const std::string& test) const {
    const SimulatedTest& simulated = simulation_of(test);
    return slot_.kind.hbm || simulated.reaches_with_gddr == 0 ? simulated.reaches
                                                              : simulated.reaches_with_gddr;
  }

  double memory_rate(const std::string& test, double clock_mhz) {
    const double trait = (1 + 0.004 * Dice(slot_.dice.of("memory")).normal()) * jitter(0.003);
    if (const SimulatedTest& cache = simulation_of(test); cache.pipe.empty())
      return cache.reaches * slot_.kind.card.sms() * clock_mhz / 1000 * trait;
    // Far below their clock, the SMs no longer ask for all that the memory can give.
    const double demand = std::min(1.0, clock_mhz / slot_.kind.card.max_clock_mhz() / 0.6);
    return slot_.kind.dram_gb_per_s * share_of_dram(test) * demand * kept(pb::SLOW_MEMORY) * trait;
  }

  void move_memory(const TestInfo& test, double clock_mhz, Reading& reading) {
    kernels::Measurement& measured = reading.measurement;
    measured.value = memory_rate(test_, clock_mhz);
    const bool bad_cell = fault(pb::MEMORY_ERROR) != nullptr;
    reading.telemetry.set_new_uncorrected_errors(bad_cell ? 1 : 0);
    if (!test.checks_memory_cells) return;
    const double bytes = slot_.kind.card.memory_mib() * 0x1p20 * 0.98;
    measured.details = {{"coverage", 0.999}, {"share_of_memory", 0.98}, {"tested_bytes", bytes}};
    if (!bad_cell) return;
    Dice cell = slot_.dice.of("bad cell");
    const std::uint64_t bit = std::uint64_t{1} << cell.bits() % 64;
    measured.verified = false;
    measured.mismatch = fmt::format(
        "3 words differ in bits {:#018x}, the first at byte {:#x} of the tested memory, "
        "under the address pattern",
        bit, static_cast<std::uint64_t>(cell.uniform() * bytes / 8) * 8);
  }

  void cross_link(Reading& reading) {
    const pb::Gpu& card = slot_.kind.card;
    const Fault* slow = fault(pb::SLOW_HOST_LINK);
    const unsigned width = slow != nullptr && slow->pcie_width ? *slow->pcie_width : card.max_pcie_width();
    double share = width == card.max_pcie_width() ? kept(pb::SLOW_HOST_LINK) : 1;
    // The host's other users held three of eight real readings at 40 to 45 GB/s, launch after launch.
    Dice host = slot_.dice.of(test_);
    if (host.uniform() < 0.25) share *= 0.74 + 0.09 * host.uniform();
    reading.measurement.value =
        pcie_gb_per_s(card.max_pcie_generation(), width) * host_link_share * share * jitter(0.008);
    reading.telemetry.set_pcie_generation(card.max_pcie_generation());
    reading.telemetry.set_pcie_width(width);
  }

  void disturb(Reading& reading) {
    kernels::Measurement& measured = reading.measurement;
    measured.event_ratio = 1.01 * jitter(0.002);
    if (fault(pb::GPU_BUSY) != nullptr) {
      measured.event_ratio = 1.65 * jitter(0.03);
      measured.value *= kept(pb::GPU_BUSY);
    }
    // What a kernel shows when most of its loop has been compiled away.
    if (fault(pb::INVALID_MEASUREMENT) != nullptr) {
      constexpr double factor = 317;
      measured.value *= factor;
      for (kernels::SmRate& sm : measured.sms) sm.ops_per_clock *= factor;
    }
  }

  Slot slot_;
  /// The other cards that `p2p` copies to.
  std::vector<Slot> neighbours_;
  Dice noise_;
  /// How good this die is, in sigmas: at a power cap a better one holds a higher clock.
  double silicon_;
  std::string test_;
  bool still_cool_ = false;
};

}  // namespace

std::unique_ptr<Card> open_simulated_card(const Fleet& fleet, const pb::CardAddress& address,
                                          const CardAddresses& neighbours, const std::string& occasion) {
  std::vector<Slot> others;
  for (const pb::CardAddress& neighbour : neighbours) {
    if (neighbour.uuid() != address.uuid()) others.push_back(slot_of(fleet, neighbour));
  }
  return std::make_unique<SimulatedCard>(slot_of(fleet, address), std::move(others), occasion);
}

}  // namespace fleetpeak::worker
