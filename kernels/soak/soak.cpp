// `sustained`: keeps the card's queue full, window after window, and tells at once of a wrong answer.
#include <algorithm>
#include <deque>
#include <utility>

#include "catalog/tests.h"
#include "common/clock.h"
#include "kernels/catalog/catalog.h"
#include "kernels/memory/memory_harness.h"
#include "kernels/screen/screen.h"
#include "kernels/soak/memory_traffic.h"
#include "kernels/soak/queued_load.h"
#include "kernels/soak/soak_plan.h"
#include "kernels/soak/soak_tally.h"

namespace fleetpeak::kernels {
namespace {

struct QueuedBatch {
  std::size_t number = 0;
  PlannedWindow window;
  bool ends_window = false;
  Event start = make_event();
  Event stop = make_event();
  Event downloaded = make_event();
};

class Soak {
 public:
  Soak(const Rig& rig, const Request& request) : rig_(rig), request_(request) {}

  Measurement run() {
    choose_loads();
    const int turns = request_.screen != nullptr ? plan_screen(request_.screen->seconds).cycles - 1 : 0;
    std::vector<PlannedWindow> plan = plan_windows(request_.seconds, loads_.size(), turns);
    prepare_loads(std::ranges::max(plan, {}, &PlannedWindow::load).load + 1);
    if (std::ranges::any_of(plan, &PlannedWindow::with_memory))
      traffic_ = MemoryTraffic::make(rig_, request_.fresh_seed);
    for (PlannedWindow& window : plan) window.with_memory &= traffic_ != nullptr;
    started_ = Clock::now();
    for (const PlannedWindow& window : plan) {
      if (&window == &plan[plan.size() / 2]) flip_ = request_.flip_bit_on_sm;
      queued_[window.load] ? queue_window(window) : run_memory_window(window);
      for (int turn = 0; turn < window.screen_turns; ++turn) give_screen_a_turn();
    }
    drain();
    Measurement result = so_far();
    result.details = {{"loaded_share", std::min(1.0, loaded_seconds_ / seconds_since(started_))}};
    if (traffic_) result.details.emplace_back("dram_gb_per_s_beside", traffic_->gb_per_s());
    return result;
  }

 private:
  static bool is_library(const SoakLoad& load) { return has_trait(load.test, &TestInfo::needs_cublaslt); }

  void choose_loads() {
    SoakMeans means = soak_means(request_);
    means.is_built = [&](const Kernel& kernel) {
      return !kernel.is_pipe || rig_.pipe(kernel.name) != nullptr;
    };
    loads_ = soak_loads(rig_.catalog_cc, means);
    if (loads_.empty()) check(cudaErrorNoKernelImageForDevice, "sustained");
    if (!is_library(loads_.front())) return;
    if (auto library = make_library_load(rig_, request_, loads_.front().test)) {
      queued_.push_back(std::move(library));
      return;
    }
    remark_ = "cuBLASLt is not installed, or has no such product for this chip";
    means.library = SoakLibrary::absent;
    loads_ = soak_loads(rig_.catalog_cc, means);
  }

  void prepare_loads(std::size_t count) {
    queued_.resize(count);
    kernel_ = loads_.front().kernel;
    for (std::size_t load = 0; load < count; ++load) {
      const auto& [test, kernel] = loads_[load];
      if (test == soak_memory_load) continue;
      if (!queued_[load]) queued_[load] = make_pipe_load(rig_, request_, *rig_.pipe(kernel.name));
      const Measurement burst = queued_[load]->prepare();
      if (load == 0) digest_ = burst.digest;
      take_verdict(burst, test, 0);
    }
    // The library has just been right on this card, so a later mismatch is not for lack of a trial.
    kernel_.proven |= is_library(loads_.front()) && !was_wrong_;
  }

  void queue_window(const PlannedWindow& window) {
    QueuedLoad& load = *queued_[window.load];
    do {
      if (queue_.size() == soak_batches_queued) collect();
      const double ends_at =
          seconds_since(started_) + static_cast<double>(queue_.size() + 1) * batch_seconds_;
      const QueuedBatch& batch = queue_.emplace_back(
          QueuedBatch{batches_++, window, ends_at + batch_seconds_ / 2 >= window.end_seconds});
      rig_.stream.record(batch.start);
      load.launch(batch.number, std::exchange(flip_, std::nullopt));
      rig_.stream.record(batch.stop);
      load.download(batch.number);
      rig_.stream.record(batch.downloaded);
      if (window.with_memory) traffic_->launch(batch.number, batch.start);
    } while (!queue_.back().ends_window);
  }

  /// Waits for the oldest batch, and checks every answer in it.
  void collect() {
    const QueuedBatch& batch = queue_.front();
    if (request_.under_load) request_.under_load();
    check(cudaEventSynchronize(batch.downloaded.get()), "cudaEventSynchronize");
    batch_seconds_ = seconds_between(batch.start, batch.stop);
    loaded_seconds_ += batch_seconds_;
    const auto [measured, work, seconds] = queued_[batch.window.load]->check(batch.number, batch_seconds_);
    tally_.time(measured, work, seconds);
    const std::string load = load_name(loads_[batch.window.load].test, batch.window);
    take_verdict(measured, load, seconds_since(started_));
    if (batch.window.with_memory)
      take_verdict(traffic_->check(batch.number, batch_seconds_), load, seconds_since(started_));
    if (batch.ends_window) end_window(load);
    queue_.pop_front();
  }

  void drain() {
    while (!queue_.empty()) collect();
  }

  void give_screen_a_turn() {
    // While the card still has work.
    if (!rig_.screen) rig_.screen = std::make_unique<Screen>(rig_, *request_.screen);
    drain();
    const Clock::time_point began = Clock::now();
    rig_.screen->take_turn(*request_.screen);
    started_ += Clock::now() - began;
  }

  void run_memory_window(const PlannedWindow& window) {
    drain();
    const Clock::time_point began = Clock::now();
    do {
      const Measurement copies = rig_.memory.measure_dram(
          DramAccess::copy,
          {.seed = request_.fresh_seed, .seconds = 0.03, .under_load = request_.under_load});
      tally_.time(copies, copies.value, 1);
      take_verdict(copies, loads_[window.load].test, seconds_since(started_));
    } while (seconds_since(started_) < window.end_seconds);
    loaded_seconds_ += seconds_since(began);
    end_window(loads_[window.load].test);
  }

  void take_verdict(const Measurement& checked, const std::string& load, double at_seconds) {
    tally_.check(checked, load, at_seconds);
    if (!checked.verified && !std::exchange(was_wrong_, true) && request_.progressed)
      request_.progressed(so_far());
  }

  void end_window(const std::string& load) {
    tally_.end_window(load, seconds_since(started_));
    if (request_.progressed) request_.progressed(so_far());
  }

  Measurement so_far() const {
    Measurement result = tally_.measurement();
    result.kernel = kernel_;
    result.digest = digest_;
    result.remark = remark_;
    return result;
  }

  const Rig& rig_;
  const Request& request_;
  std::vector<SoakLoad> loads_;
  /// By load. The memory's is null, since its copies do not wait in the queue.
  std::vector<std::unique_ptr<QueuedLoad>> queued_;
  std::unique_ptr<MemoryTraffic> traffic_;
  KernelInfo kernel_;
  std::optional<std::uint64_t> digest_;
  std::string remark_;
  std::deque<QueuedBatch> queue_;
  std::size_t batches_ = 0;
  double batch_seconds_ = soak_batch_seconds;
  double loaded_seconds_ = 0;
  std::optional<int> flip_;
  bool was_wrong_ = false;
  Clock::time_point started_;
  SoakTally tally_;
};

}  // namespace

std::optional<Measurement> measure_soak(const Rig& rig, const Request& request) {
  return Soak(rig, request).run();
}

}  // namespace fleetpeak::kernels
