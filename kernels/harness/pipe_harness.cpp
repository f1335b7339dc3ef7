#include "kernels/harness/pipe_harness.h"

#include <chrono>
#include <utility>

#include "kernels/harness/pacing.h"
#include "kernels/harness/pipe_tally.h"
#include "kernels/harness/rig.h"

namespace fleetpeak::kernels {
namespace {

/// A batch and its lead-in.
constexpr int record_slots = most_launches_in_batch + 1;
/// Left for the kernels' own shared variables.
constexpr int static_shared_bytes = 2048;

}  // namespace

PipeHarness::PipeHarness(int ordinal, const Stream& stream)
    : stream_(stream),
      sms_(attribute(cudaDevAttrMultiProcessorCount, ordinal)),
      // A block that takes nearly all shared memory has its SM to itself, so every SM gets one.
      shared_bytes_(attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, ordinal) - static_shared_bytes),
      top_clock_mhz_(attribute(cudaDevAttrClockRate, ordinal) / 1e3),
      records_(allocate_on_device(sizeof(SmRecord) * sms_ * record_slots)) {}

PipeArguments PipeHarness::load(const Pipe& pipe, const Workload& workload) {
  check(cudaFuncSetAttribute(reinterpret_cast<const void*>(pipe.entry),
                             cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes_),
        "cudaFuncSetAttribute");
  if (workload.operands.size() > operand_bytes_) {
    operands_ = allocate_on_device(workload.operands.size());
    operand_bytes_ = workload.operands.size();
  }
  stream_.copy(operands_.get(), workload.operands.data(), workload.operands.size());
  stream_.wait();
  return {.operands = operands_.get(), .flip_bit_on_sm = no_sm};
}

void PipeHarness::poison_records() const {
  stream_.fill(records(), poison_byte, sizeof(SmRecord) * sms_ * record_slots);
}

void PipeHarness::launch(const Pipe& pipe, PipeArguments arguments, int slot) const {
  arguments.records = records() + slot * sms_;
  stream_.launch(pipe.entry, sms_, pipe.threads, shared_bytes_, arguments);
}

std::vector<SmRecord> PipeHarness::run_once(const Pipe& pipe, PipeArguments arguments, int passes) const {
  arguments.passes = passes;
  poison_records();
  launch(pipe, arguments, 0);
  return stream_.download(records(), sms_);
}

int PipeHarness::calibrate(const Pipe& pipe, const PipeArguments& arguments) const {
  return calibrate_passes([&](int passes) { return sm_seconds(run_once(pipe, arguments, passes)); });
}

void PipeHarness::warm_up(const Pipe& pipe) {
  using std::chrono::steady_clock;
  const PipeArguments arguments = load(pipe, pipe.timed(0));
  const int passes = 4 * calibrate(pipe, arguments);
  const auto deadline = steady_clock::now() + std::chrono::milliseconds(200);
  for (int at_top = 0; at_top < 3 && steady_clock::now() < deadline;) {
    at_top = launch_clock_mhz(run_once(pipe, arguments, passes)) > 0.98 * top_clock_mhz_ ? at_top + 1 : 0;
  }
}

Measurement PipeHarness::measure(const Pipe& pipe, const Request& request) {
  const Workload workload = pipe.timed(request.seed);
  PipeArguments arguments = load(pipe, workload);
  arguments.passes = calibrate(pipe, arguments);
  const std::uint64_t expected = workload.answer(arguments.passes);

  PipeTally tally(pipe.ops_per_pass * arguments.passes);
  Pacer pacer(request.seconds, launch_seconds);
  // One launch alone gets the flip, which shows that none goes unchecked.
  std::optional<int> flip = request.flip_bit_on_sm;
  while (const int launches = pacer.next_batch()) {
    poison_records();
    const auto lead_in = [&] { launch(pipe, arguments, launches); };
    const auto timed = [&] {
      for (int slot = 0; slot < launches; ++slot) {
        PipeArguments own = arguments;
        if (slot == launches / 2) own.flip_bit_on_sm = std::exchange(flip, std::nullopt).value_or(no_sm);
        launch(pipe, own, slot);
      }
    };
    const double event_seconds = stream_.run_batch(lead_in, timed, request.under_load);
    const std::vector<SmRecord> found = stream_.download(records(), sms_ * (launches + 1));
    tally.check(found, expected, "the host's reference is");
    std::vector<Launch> batch(launches);
    for (int slot = 0; slot < launches; ++slot) batch[slot] = Launch(found).subspan(slot * sms_, sms_);
    const std::optional<double> own_seconds = tally.time(batch);
    pacer.add_batch(launches, event_seconds,
                    own_seconds ? std::optional(event_seconds / *own_seconds) : std::nullopt);
  }

  std::optional<std::uint64_t> digest;
  if (request.digest_passes > 0) {
    if (pipe.random != nullptr) arguments = load(pipe, pipe.random(request.seed));
    const std::vector<SmRecord> found = run_once(pipe, arguments, request.digest_passes);
    digest = commonest_answer(found);
    if (pipe.random != nullptr) {
      tally.check(found, *digest, "on random data most SMs gave");
    } else {
      tally.check(found, workload.answer(request.digest_passes), "the host's reference is");
    }
  }

  Measurement result = tally.measurement();
  result.event_ratio = pacer.event_ratio();
  result.digest = digest;
  return result;
}

std::optional<Measurement> measure_pipe(const Rig& rig, const Request& request) {
  return rig.pipes.measure(*rig.pipe_of(request.test), request);
}

}  // namespace fleetpeak::kernels
