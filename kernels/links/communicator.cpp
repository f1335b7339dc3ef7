#include "kernels/links/communicator.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "catalog/collectives.h"
#include "common/clock.h"
#include "kernels/links/payload.h"
#include "kernels/runtime/runtime.h"

namespace fleetpeak::kernels {
namespace {

class NcclCommunicator final : public Communicator {
 public:
  NcclCommunicator(const Nccl& nccl, Membership membership) : nccl_(nccl), own_(std::move(membership)) {}

  void join() override {
    nccl::Address address{};
    own_.address.copy(address.bytes.data(), address.bytes.size());
    nccl_.call(nccl::ncclCommInitRank, &group_, own_.ranks, address, own_.rank);
  }

  std::size_t reserve(std::size_t bytes) override {
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
    // A third stays for NCCL, which makes its connections only when they are first used.
    const double least_free = -agree({-static_cast<double>(free)}, nccl::max)[0];
    while (static_cast<double>(bytes) > least_free / 3) bytes /= 2;
    input_ = allocate_on_device(bytes);
    output_ = allocate_on_device(bytes);
    return bytes;
  }

  BatchOutcome run(const Batch& batch) override {
    const Payload payload{batch.operation,
                          static_cast<unsigned>(own_.rank),
                          static_cast<unsigned>(own_.ranks),
                          batch.operations,
                          batch.chunk_words,
                          mix(++own_.seed)};
    launch(fill_payload_kernel(), payload, payload.input_chunks(), input_.get());
    // So that no rank's time includes its wait for one that came late.
    reduce_figures(nccl::sum);
    stream_.record(start_);
    for (std::size_t i = 0; i < batch.operations; ++i) {
      enqueue(batch, input_.get() + i * payload.input_chunks() * batch.chunk_words * word_bytes,
              output_.get() + i * payload.output_chunks() * batch.chunk_words * word_bytes);
    }
    stream_.record(stop_);
    stream_.fill(check_.get(), 0, sizeof(PayloadCheck));
    launch(check_payload_kernel(), payload, payload.output_chunks(), output_.get());
    wait();

    const PayloadCheck found = stream_.download(reinterpret_cast<PayloadCheck*>(check_.get()), 1).front();
    const std::size_t words = batch.chunk_words * payload.output_chunks() * batch.operations;
    BatchOutcome outcome;
    if (found.right_words != words) {
      outcome.mismatch =
          fmt::format("in {}, {} of {} words differ, the first at {}", name_of_operation(batch.operation),
                      words - found.right_words, words, ~found.not_first_wrong_word);
    }
    // The mean over the ranks, as in nccl-tests. But the root of a broadcast is done before its data arrive.
    const bool slowest = batch.operation == Operation::broadcast;
    const double elapsed = seconds_since(std::exchange(last_batch_, Clock::now()));
    const Figures all = agree({seconds_between(start_, stop_), elapsed, outcome.mismatch.empty() ? 0.0 : 1.0},
                              slowest ? nccl::max : nccl::sum);
    outcome.seconds = all[0] / (slowest ? 1 : own_.ranks);
    outcome.elapsed_seconds = all[1] / (slowest ? 1 : own_.ranks);
    outcome.any_wrong = all[2] != 0;
    return outcome;
  }

  void leave() override { nccl_.call(nccl::ncclCommDestroy, group_); }

 private:
  using Figures = std::array<double, 3>;
  static constexpr std::size_t word_bytes = 4;

  void launch(void (*kernel)(PayloadArguments), const Payload& payload, unsigned chunks_each, void* words) {
    constexpr unsigned threads = 256;
    constexpr std::size_t words_per_block = std::size_t{64} * threads;
    const auto blocks_per_chunk = static_cast<unsigned>(1 + (payload.chunk_words - 1) / words_per_block);
    stream_.launch(
        kernel, blocks_per_chunk * chunks_each * payload.operations, threads, 0,
        PayloadArguments{payload, static_cast<std::uint32_t*>(words),
                         reinterpret_cast<PayloadCheck*>(check_.get()), own_.flip_bit, blocks_per_chunk});
  }

  // Floats, since that is what jobs send, and what the switches reduce at full speed.
  void enqueue(const Batch& batch, const std::byte* in, std::byte* out) {
    using namespace nccl;
    const std::size_t chunk = batch.chunk_words;
    const std::size_t whole = chunk * own_.ranks;
    switch (batch.operation) {
      case Operation::all_reduce:
        return nccl_.call(ncclAllReduce, in, out, whole, float32, sum, group_, stream_.get());
      case Operation::all_gather:
        return nccl_.call(ncclAllGather, in, out, chunk, float32, group_, stream_.get());
      case Operation::reduce_scatter:
        return nccl_.call(ncclReduceScatter, in, out, chunk, float32, sum, group_, stream_.get());
      case Operation::broadcast:
        return nccl_.call(ncclBroadcast, in, out, whole, float32, batch.root, group_, stream_.get());
      case Operation::all_to_all:
        nccl_.call(ncclGroupStart);
        for (int peer = 0; peer < own_.ranks; ++peer) {
          nccl_.call(ncclSend, in + peer * chunk * word_bytes, chunk, float32, peer, group_, stream_.get());
          nccl_.call(ncclRecv, out + peer * chunk * word_bytes, chunk, float32, peer, group_, stream_.get());
        }
        return nccl_.call(ncclGroupEnd);
    }
  }

  void reduce_figures(nccl::Reduction how) {
    nccl_.call(nccl::ncclAllReduce, figures_.get(), figures_.get(), Figures().size(), nccl::float64, how,
               group_, stream_.get());
  }

  Figures agree(const Figures& own, nccl::Reduction how) {
    stream_.copy(figures_.get(), own.data(), sizeof own);
    reduce_figures(how);
    wait();
    return stream_.download(reinterpret_cast<Figures*>(figures_.get()), 1).front();
  }

  // A kernel whose peer has gone spins for ever, and only NCCL's own thread learns of it.
  void wait() const {
    cudaError_t state = cudaErrorNotReady;
    while ((state = cudaStreamQuery(stream_.get())) == cudaErrorNotReady) {
      nccl::Status status = nccl::success;
      nccl_.call(nccl::ncclCommGetAsyncError, group_, &status);
      nccl_.check(status, "NCCL");
      std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
    check(state, "cudaStreamQuery");
  }

  const Nccl& nccl_;
  Membership own_;
  nccl::Group* group_ = nullptr;
  Clock::time_point last_batch_ = Clock::now();
  Stream stream_;
  Event start_ = make_event(), stop_ = make_event();
  DeviceMemory figures_ = allocate_on_device(sizeof(Figures));
  DeviceMemory check_ = allocate_on_device(sizeof(PayloadCheck));
  DeviceMemory input_, output_;
};

}  // namespace

std::unique_ptr<Communicator> open_communicator(const Nccl& nccl, const Membership& membership) {
  check(cudaSetDevice(membership.ordinal), "cudaSetDevice");
  // Loading a kernel later, beside one of NCCL's that waits for its peers, could deadlock.
  for (const auto kernel : {fill_payload_kernel(), check_payload_kernel()}) {
    cudaFuncAttributes unused{};
    check(cudaFuncGetAttributes(&unused, reinterpret_cast<const void*>(kernel)), "cudaFuncGetAttributes");
  }
  return std::make_unique<NcclCommunicator>(nccl, membership);
}

}  // namespace fleetpeak::kernels
