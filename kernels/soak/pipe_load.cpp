// A soak's load on one of our own pipe kernels, each of whose SMs answers for itself.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <utility>

#include "kernels/harness/buffers.h"
#include "kernels/harness/operand_masks.h"
#include "kernels/harness/pacing.h"
#include "kernels/harness/pipe_tally.h"
#include "kernels/soak/queued_load.h"

namespace fleetpeak::kernels {
namespace {

class PipeLoad : public QueuedLoad {
 public:
  PipeLoad(const Rig& rig, const Request& request, const Pipe& pipe)
      : rig_(rig),
        request_(request),
        pipe_(pipe),
        sms_(attribute(cudaDevAttrMultiProcessorCount, rig.ordinal)),
        batch_records_(static_cast<std::size_t>(sms_) * launches_in_batch),
        records_(allocate_on_device(sizeof(SmRecord) * batch_records_)),
        downloads_(allocate_pinned(sizeof(SmRecord) * batch_records_ * soak_batches_queued)) {}

  // The pipe's own short test also shows how much work fills a launch.
  Measurement prepare() override {
    Measurement burst =
        rig_.pipes.measure(pipe_, {.seed = request_.seed, .digest_passes = request_.digest_passes});
    passes_ = static_cast<int>(
        std::max(1.0, std::ceil(launch_seconds * burst.value * 1e12 / sms_ / pipe_.ops_per_pass)));
    cudaFuncAttributes attributes{};
    kernels::check(cudaFuncGetAttributes(&attributes, reinterpret_cast<const void*>(pipe_.entry)),
                   "cudaFuncGetAttributes");
    // The rest is for the blocks that load the memory beside it.
    shared_bytes_ = attributes.maxDynamicSharedSizeBytes - (16 << 10);
    operand_bytes_ = pipe_.timed(0).operands.size();
    operands_ = allocate_on_device(operand_bytes_ * (is_tensor() ? sets_in_batch : 1));
    if (!is_tensor()) uploads_ = allocate_pinned(operand_bytes_ * soak_batches_queued);
    return burst;
  }

  void launch(std::size_t batch, std::optional<int> flip_bit_on_sm) override {
    make_operands(batch);
    rig_.stream.fill(records(), poison_byte, sizeof(SmRecord) * batch_records_);
    for (int launch = 0; launch < launches_in_batch; ++launch) {
      rig_.stream.launch(
          pipe_.entry, sms_, pipe_.threads, shared_bytes_,
          PipeArguments{
              .operands = operands_.get() + (is_tensor() ? launch % sets_in_batch * operand_bytes_ : 0),
              .records = records() + std::ptrdiff_t{launch} * sms_,
              .passes = passes_,
              .flip_bit_on_sm = std::exchange(flip_bit_on_sm, std::nullopt).value_or(no_sm)});
    }
  }

  void download(std::size_t batch) override {
    rig_.stream.copy(download_of(batch), records(), sizeof(SmRecord) * batch_records_);
  }

  CheckedBatch check(std::size_t batch, double event_seconds) override {
    const Launch found(download_of(batch), batch_records_);
    const double ops_per_sm = pipe_.ops_per_pass * passes_;
    PipeTally answers(ops_per_sm);
    std::vector<Launch> launches;
    for (std::size_t first = 0; first < batch_records_; first += sms_) {
      const Launch launch = launches.emplace_back(found.subspan(first, sms_));
      is_tensor()
          ? answers.check(launch, commonest_answer(launches[(launches.size() - 1) % sets_in_batch]),
                          "at first most SMs gave")
          : answers.check(launch, references_[batch % soak_batches_queued], "the host's reference is");
    }
    const std::optional<double> own_seconds = answers.time(launches);
    Measurement measured = answers.measurement();
    if (own_seconds) measured.event_ratio = event_seconds / *own_seconds;
    return {measured, ops_per_sm * static_cast<double>(batch_records_) / 1e12, event_seconds};
  }

 private:
  static constexpr int launches_in_batch = static_cast<int>(soak_batch_seconds / launch_seconds);
  /// Each serves twice, which shows a passing fault that all SMs share.
  static constexpr int sets_in_batch = launches_in_batch / 2;

  bool is_tensor() const { return pipe_.random != nullptr; }

  /// The card makes a tensor pipe's, a set for each two launches. The other pipes keep an error only in
  /// operands that the host has planned, so theirs are new in each batch.
  void make_operands(std::size_t batch) {
    const std::uint64_t seed = mix(request_.fresh_seed + batch);
    if (is_tensor()) {
      const OperandMask mask = ordinary_operands(pipe_.operand);
      return fill_random(rig_.stream, operands_.get(), operand_bytes_ * sets_in_batch, seed, mask.keep,
                         mask.set);
    }
    const Workload workload = pipe_.timed(seed);
    references_[batch % soak_batches_queued] = workload.answer(passes_);
    std::byte* const upload = uploads_.get() + batch % soak_batches_queued * operand_bytes_;
    std::memcpy(upload, workload.operands.data(), operand_bytes_);
    rig_.stream.copy(operands_.get(), upload, operand_bytes_);
  }

  SmRecord* records() const { return reinterpret_cast<SmRecord*>(records_.get()); }
  SmRecord* download_of(std::size_t batch) const {
    return reinterpret_cast<SmRecord*>(downloads_.get()) + batch % soak_batches_queued * batch_records_;
  }

  const Rig& rig_;
  const Request& request_;
  const Pipe& pipe_;
  int sms_;
  std::size_t batch_records_;
  DeviceMemory records_;
  PinnedMemory downloads_;
  int passes_ = 0;
  std::size_t shared_bytes_ = 0;
  std::size_t operand_bytes_ = 0;
  DeviceMemory operands_;
  PinnedMemory uploads_;
  std::array<std::uint64_t, soak_batches_queued> references_{};
};

}  // namespace

std::unique_ptr<QueuedLoad> make_pipe_load(const Rig& rig, const Request& request, const Pipe& pipe) {
  return std::make_unique<PipeLoad>(rig, request, pipe);
}

}  // namespace fleetpeak::kernels
