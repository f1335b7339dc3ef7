#include "worker/gpu/real_card.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstdlib>
#include <future>
#include <thread>

#include "catalog/tests.h"
#include "common/clock.h"
#include "common/environment.h"
#include "worker/gpu/cuda_errors.h"
#include "worker/gpu/leaving.h"
#include "worker/gpu/telemetry.h"
#include "worker/node/sysfs.h"

namespace fleetpeak::worker {
namespace {

/// Cards behind one PCIe switch share its uplink, so they take turns at host copies. The turn is a socket
/// name: it needs no file, and it is free again the moment that its holder dies.
class HostLinkTurn {
 public:
  explicit HostLinkTurn(const kernels::Request& request) {
    const sockaddr_un name{AF_UNIX, "\0fleetpeak-host-link"};
    // Time for fifteen others to have theirs. One that hangs during its turn must not hold up the rest for
    // good.
    const Clock::time_point deadline = in_seconds(15 * (request.seconds + 0.15));
    while (bind(socket_, reinterpret_cast<const sockaddr*>(&name), sizeof name) != 0 && errno == EADDRINUSE &&
           Clock::now() < deadline) {
      if (request.under_load) request.under_load();
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
  ~HostLinkTurn() { close(socket_); }
  HostLinkTurn(const HostLinkTurn&) = delete;
  HostLinkTurn& operator=(const HostLinkTurn&) = delete;

 private:
  int socket_ = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
};

// Lets a site see for itself that the check of the answers works on its cards.
std::optional<int> sm_to_corrupt() {
  const std::optional<std::string> sm = variable("FLEETPEAK_FLIP_BIT_ON_SM");
  return sm ? std::optional(std::atoi(sm->c_str())) : std::nullopt;
}

class RealCard : public Card {
 public:
  explicit RealCard(const std::shared_future<Sampler>& sampler) : device_(0), sampler_(sampler.get()) {}

  bool is_shared() const { return sampler_.other_processes() > 0U; }

  std::optional<Reading> run(const kernels::Request& asked) override {
    const bool host_link = find_test(asked.test)->kind == TestKind::host_link;
    std::optional<HostLinkTurn> turn;
    if (host_link) turn.emplace(asked);
    kernels::Request request = asked;
    request.flip_bit_on_sm = sm_to_corrupt();
    request.under_load = [&] {
      if (asked.under_load) asked.under_load();
      sampler_.sample(host_link);
    };
    std::vector<pb::Telemetry> windows;
    const auto reading_of = [&](kernels::Measurement measurement) {
      if (request.flip_bit_on_sm) measurement.mismatch += " (FLEETPEAK_FLIP_BIT_ON_SM is set)";
      return Reading{std::move(measurement), {}, windows};
    };
    request.progressed = [&](const kernels::Measurement& so_far) {
      if (so_far.windows.size() > windows.size()) windows.push_back(sampler_.take());
      progressed(reading_of(so_far));
    };
    // The card is not sampled during its turns, since the samples would go into the soak's next window.
    std::optional<kernels::Request> screen;
    if (asked.screen != nullptr) {
      request.screen = &screen.emplace(*asked.screen);
      screen->flip_bit_on_sm = request.flip_bit_on_sm;
      screen->progressed = [&](const kernels::Measurement& so_far) { progressed(Reading{so_far}); };
    }
    try {
      std::optional<kernels::Measurement> measurement = device_.run(request);
      if (!measurement) return std::nullopt;
      Reading reading = reading_of(*std::move(measurement));
      reading.telemetry = sampler_.take();
      return reading;
    } catch (const kernels::CudaError& error) {
      throw card_error(error, true);
    }
  }

 private:
  kernels::Device device_;
  Sampler sampler_;
};

}  // namespace

std::unique_ptr<Card> open_real_card(const pb::CardAddress& address, const std::function<void()>& pulse) {
  // Before anything is allocated: pinned memory lands on the node of the thread that asks for it.
  run_on(nearby_processors(address.pci_bus_id()));
  // NVML starts while CUDA makes the context.
  const std::shared_future sampler = std::async(std::launch::async, [&] { return Sampler(address.uuid()); });
  std::unique_ptr<RealCard> card;
  std::optional<CardError> refusal;
  await_leaving([&] {
    try {
      if (!card) card = std::make_unique<RealCard>(sampler);
      if (!card->is_shared()) return true;
    } catch (const kernels::CudaError& error) {
      // A leaving process may hold the card exclusively, or all of its memory.
      if (refusal.emplace(card_error(error, false)).cause != pb::Skip::BUSY) return true;
    }
    pulse();
    return false;
  });
  if (!card) throw CardError(*refusal);
  return card;
}

bool soaks_on_library() { return variable("FLEETPEAK_SOAK_ON_CUBLASLT") == "1"; }

}  // namespace fleetpeak::worker
