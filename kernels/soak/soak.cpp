// `sustained`: keeps the card's queue full, and checks each batch while the next ones run.
#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <deque>
#include <utility>

#include "kernels/catalog/catalog.h"
#include "kernels/harness/pacing.h"
#include "kernels/harness/pipe_tally.h"
#include "kernels/harness/rig.h"
#include "kernels/memory/memory_harness.h"
#include "kernels/pipes/families.h"
#include "kernels/soak/soak_plan.h"
#include "kernels/soak/soak_tally.h"

namespace fleetpeak::kernels {
namespace {

/// Together a quarter of a second: the card has work while the host checks, asks NVML or is descheduled.
constexpr int soak_batch_launches = 128;
constexpr std::size_t soak_batches_queued = 4;
constexpr std::size_t operand_sets = 4;

struct OperandSet {
  DeviceMemory memory;
  /// The host's where it knows it, else what most SMs gave the first time.
  std::optional<std::uint64_t> answer;
};

/// A pipe that is ready to be launched.
struct ReadyPipe {
  const Pipe* pipe = nullptr;
  int passes = 0;
  std::size_t shared_bytes = 0;
  std::array<OperandSet, operand_sets> operands;
};

struct QueuedBatch {
  std::size_t number = 0;
  std::size_t load = 0;
  bool ends_window = false;
  Event start = make_event();
  Event stop = make_event();
  Event downloaded = make_event();
};

class Soak {
 public:
  Soak(const Rig& rig, const Request& request)
      : rig_(rig),
        request_(request),
        sms_(attribute(cudaDevAttrMultiProcessorCount, rig.ordinal)),
        batch_records_(static_cast<std::size_t>(sms_) * soak_batch_launches),
        loads_(soak_loads(rig.cc)),
        records_(allocate_on_device(sizeof(SmRecord) * batch_records_)),
        downloads_(allocate_pinned(sizeof(SmRecord) * batch_records_ * soak_batches_queued)) {}

  Measurement run() {
    if (pipe_of(loads_.front()) == nullptr) check(cudaErrorNoKernelImageForDevice, "sustained");
    std::erase_if(loads_, [&](const SoakLoad& load) {
      return load.test != soak_memory_load && pipe_of(load) == nullptr;
    });
    const std::vector<PlannedWindow> plan = plan_windows(request_.seconds, loads_.size());
    pipes_.resize(std::ranges::max(plan, {}, &PlannedWindow::load).load + 1);
    std::optional<std::uint64_t> digest;
    for (std::size_t load = 0; load < pipes_.size(); ++load) {
      if (loads_[load].test == soak_memory_load) continue;
      const Measurement burst = prepare(load);
      if (load == 0) digest = burst.digest;
    }

    started_ = std::chrono::steady_clock::now();
    for (const PlannedWindow& window : plan) {
      if (&window == &plan[plan.size() / 2]) flip_ = request_.flip_bit_on_sm;
      if (pipes_[window.load].pipe == nullptr) {
        run_memory_window(window);
      } else {
        queue_pipe_window(window);
      }
    }
    drain();
    Measurement result = tally_.measurement();
    result.digest = digest;
    result.details = {{"loaded_share", std::min(1.0, loaded_seconds_ / elapsed_seconds())}};
    return result;
  }

 private:
  double elapsed_seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - started_).count();
  }

  /// The device's own choice, unless the plan has passed that over. Null where this build lacks the kernel.
  const Pipe* pipe_of(const SoakLoad& load) const {
    if (find_kernel(load.test, rig_.cc)->name == load.kernel.name) return rig_.pipe_of(load.test);
    const auto found = std::ranges::find(built_, load.kernel.name, &Pipe::kernel);
    return found != built_.end() && can_run(found->entry) ? &*found : nullptr;
  }

  /// The pipe's own short test comes first. It holds the kernel to the host's reference, which random data
  /// cannot, and shows how much work fills a launch.
  Measurement prepare(std::size_t load) {
    ReadyPipe& ready = pipes_[load];
    const Pipe& pipe = *(ready.pipe = pipe_of(loads_[load]));
    Measurement burst =
        rig_.pipes.measure(pipe, {.seed = request_.seed, .digest_passes = request_.digest_passes});
    tally_.check(burst, loads_[load].test, 0);
    ready.passes = static_cast<int>(
        std::max(1.0, std::ceil(launch_seconds * burst.value * 1e12 / sms_ / pipe.ops_per_pass)));
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, reinterpret_cast<const void*>(pipe.entry)),
          "cudaFuncGetAttributes");
    ready.shared_bytes = attributes.maxDynamicSharedSizeBytes;
    Random seeds(request_.seed);
    for (OperandSet& operands : ready.operands) {
      const Workload workload = (pipe.random != nullptr ? pipe.random : pipe.timed)(seeds.next());
      operands.memory = allocate_on_device(workload.operands.size());
      rig_.stream.copy(operands.memory.get(), workload.operands.data(), workload.operands.size());
      rig_.stream.wait();
      if (workload.answer) operands.answer = workload.answer(ready.passes);
    }
    return burst;
  }

  SmRecord* download_of(const QueuedBatch& batch) const {
    return reinterpret_cast<SmRecord*>(downloads_.get()) +
           batch.number % soak_batches_queued * batch_records_;
  }

  void queue_pipe_window(const PlannedWindow& window) {
    const ReadyPipe& ready = pipes_[window.load];
    auto* const records = reinterpret_cast<SmRecord*>(records_.get());
    do {
      if (queue_.size() == soak_batches_queued) collect();
      const double ends_at = elapsed_seconds() + static_cast<double>(queue_.size() + 1) * batch_seconds_;
      const QueuedBatch& batch = queue_.emplace_back(
          QueuedBatch{batches_++, window.load, ends_at + batch_seconds_ / 2 >= window.end_seconds});
      rig_.stream.record(batch.start);
      rig_.stream.fill(records, poison_byte, sizeof(SmRecord) * batch_records_);
      for (int launch = 0; launch < soak_batch_launches; ++launch) {
        rig_.stream.launch(
            ready.pipe->entry, sms_, ready.pipe->threads, ready.shared_bytes,
            PipeArguments{.operands = ready.operands[batch.number % operand_sets].memory.get(),
                          .records = records + std::ptrdiff_t{launch} * sms_,
                          .passes = ready.passes,
                          .flip_bit_on_sm = std::exchange(flip_, std::nullopt).value_or(no_sm)});
      }
      rig_.stream.record(batch.stop);
      rig_.stream.copy(download_of(batch), records, sizeof(SmRecord) * batch_records_);
      rig_.stream.record(batch.downloaded);
    } while (!queue_.back().ends_window);
  }

  /// Waits for the oldest batch, and checks every answer in it.
  void collect() {
    const QueuedBatch& batch = queue_.front();
    if (request_.under_load) request_.under_load();
    check(cudaEventSynchronize(batch.downloaded.get()), "cudaEventSynchronize");
    ReadyPipe& ready = pipes_[batch.load];
    const Launch found(download_of(batch), batch_records_);
    std::optional<std::uint64_t>& answer = ready.operands[batch.number % operand_sets].answer;
    if (!answer) answer = commonest_answer(found);

    const double ops_per_sm = ready.pipe->ops_per_pass * ready.passes;
    PipeTally answers(ops_per_sm);
    answers.check(found, *answer,
                  ready.pipe->random != nullptr ? "at first most SMs gave" : "the host's reference is");
    std::vector<Launch> launches;
    for (std::size_t first = 0; first < batch_records_; first += sms_)
      launches.push_back(found.subspan(first, sms_));
    const std::optional<double> own_seconds = answers.time(launches);
    Measurement measured = answers.measurement();
    batch_seconds_ = seconds_between(batch.start, batch.stop);
    if (own_seconds) measured.event_ratio = batch_seconds_ / *own_seconds;

    loaded_seconds_ += batch_seconds_;
    tally_.check(measured, loads_[batch.load].test, elapsed_seconds());
    tally_.time(measured, ops_per_sm * static_cast<double>(batch_records_) / 1e12, batch_seconds_);
    if (batch.ends_window) end_window(batch.load);
    queue_.pop_front();
  }

  void drain() {
    while (!queue_.empty()) collect();
  }

  void run_memory_window(const PlannedWindow& window) {
    drain();
    const double began = elapsed_seconds();
    do {
      const Measurement copies = rig_.memory.measure_dram(
          DramAccess::copy, {.seed = request_.seed, .seconds = 0.03, .under_load = request_.under_load});
      tally_.check(copies, loads_[window.load].test, elapsed_seconds());
      tally_.time(copies, copies.value, 1);
    } while (elapsed_seconds() < window.end_seconds);
    loaded_seconds_ += elapsed_seconds() - began;
    end_window(window.load);
  }

  void end_window(std::size_t load) {
    tally_.end_window(loads_[load].test, elapsed_seconds());
    if (request_.window_ended) request_.window_ended();
  }

  const Rig& rig_;
  const Request& request_;
  int sms_;
  std::size_t batch_records_;
  std::vector<SoakLoad> loads_;
  std::vector<Pipe> built_ = all_pipes();
  /// By load. The memory's has no pipe.
  std::vector<ReadyPipe> pipes_;
  DeviceMemory records_;
  PinnedMemory downloads_;
  std::deque<QueuedBatch> queue_;
  std::size_t batches_ = 0;
  double batch_seconds_ = soak_batch_launches * launch_seconds;
  double loaded_seconds_ = 0;
  std::optional<int> flip_;
  std::chrono::steady_clock::time_point started_;
  SoakTally tally_;
};

}  // namespace

std::optional<Measurement> measure_soak(const Rig& rig, const Request& request) {
  return Soak(rig, request).run();
}

}  // namespace fleetpeak::kernels
