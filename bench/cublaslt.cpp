// Compares the pipes' kernels with the best burst that cuBLASLt gives on the first GPU, both on random data.
// Exits with 1 if the library is faster, and with 3 if there is no GPU or no library to measure.
#include "kernels/gemm/cublaslt.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "common/statistics.h"
#include "kernels/device.h"
#include "kernels/harness/buffers.h"
#include "kernels/harness/pipe_harness.h"
#include "kernels/pipes/families.h"

namespace {

using namespace fleetpeak::kernels;
using fleetpeak::median;

constexpr int guesses = 8;
constexpr int rounds = 7;
constexpr int launches_in_burst = 3;

/// Lets the power average fall, so that no burst pays for the one before it.
void rest() { std::this_thread::sleep_for(std::chrono::milliseconds(25)); }

struct Candidate {
  int side = 0;
  gemm::Layout layout;
  lt::Heuristic algorithm{};
  double value = 0;
};

/// The best single launch of a short burst; 0 if the library refuses it.
double library_burst(const gemm::Product& product, const lt::Heuristic& algorithm, const Stream& stream) {
  rest();
  if (!product.multiply(algorithm)) return 0;
  const std::vector<double> seconds =
      time_launches(stream, launches_in_burst, [&](int) { product.multiply(algorithm); }, {}, {});
  return product.ops() / std::ranges::min(seconds) / 1e12;
}

Candidate best_candidate(const gemm::Type& type, const Stream& stream) {
  Candidate best;
  for (const int side : {4096, 8192}) {
    for (const gemm::Layout layout : {gemm::Layout{true, false}, {false, false}, {false, true}}) {
      const gemm::Product product(type, side, stream, layout);
      product.randomise_operands(side);
      for (const lt::Heuristic& algorithm : product.algorithms(guesses)) {
        const double value = library_burst(product, algorithm, stream);
        if (value > best.value) best = {side, layout, algorithm, value};
      }
    }
  }
  return best;
}

/// What `own_burst` hands to the harness, which takes a plain function.
Workload random_workload;

/// The median launch of a burst on random operands. No host knows a tensor pipe's answer on those, so every
/// timed launch is held to what most SMs gave in an earlier one.
double own_burst(const Pipe& pipe, const Stream& stream, std::uint64_t seed) {
  Pipe timed = pipe;
  if (pipe.random != nullptr) {
    random_workload = pipe.random(seed);
    random_workload.answer = [&](int passes) {
      const Measurement earlier =
          PipeHarness(0, stream).measure(pipe, {.seed = seed, .digest_passes = passes});
      rest();
      return earlier.digest.value();
    };
    timed.timed = [](std::uint64_t /*seed*/) { return random_workload; };
  }
  rest();
  const Measurement result = PipeHarness(0, stream).measure(timed, {.seed = seed});
  if (!result.verified) throw std::runtime_error(result.mismatch);
  return result.value;
}

bool compare(const std::string& dtype, const Pipe& pipe, const Stream& stream) {
  const gemm::Type& type = gemm::type_of("gemm_" + dtype);
  const Candidate best = best_candidate(type, stream);
  if (best.value == 0) throw std::runtime_error("cuBLASLt has no product in " + dtype + " for this chip");
  const gemm::Product product(type, best.side, stream, best.layout);
  std::vector<double> ours;
  std::vector<double> theirs;
  for (int round = 0; round < rounds; ++round) {
    product.randomise_operands(round);
    theirs.push_back(library_burst(product, best.algorithm, stream));
    ours.push_back(own_burst(pipe, stream, round));
  }
  const double their_best = std::max(best.value, std::ranges::max(theirs));
  const double ratio = median(ours) / their_best;
  fmt::print("{:<6}{:>10.1f}{:>10.1f}{:>10.1f}{:>7} {}{}{:>8.3f}  {}\n", dtype, median(ours),
             std::ranges::max(ours), their_best, best.side, best.layout.transpose_a ? 'T' : 'N',
             best.layout.transpose_b ? 'T' : 'N', ratio, ratio > 1 ? "" : "MISSED");
  return ratio > 1;
}

bool run_benchmark() {
  const DeviceInfo info = list_devices().at(0);
  const std::optional<std::size_t> version = gemm::library_version();
  if (!version) throw std::runtime_error("cuBLASLt is not installed");
  fmt::print("{}, cuBLASLt {}; TFLOP/s, and our median burst over its best launch\n", info.name, *version);
  fmt::print("{:<6}{:>10}{:>10}{:>10}{:>10}{:>8}\n", "type", "median", "best", "cuBLASLt", "at", "ratio");
  const Stream stream;
  const std::vector<Pipe> pipes = all_pipes();
  bool met = true;
  for (const std::string dtype : {"bf16", "fp8", "tf32", "fp32"}) {
    const std::optional<KernelInfo> kernel =
        find_kernel(dtype == "fp32" ? dtype : "tensor_" + dtype, info.cc);
    if (kernel) met &= compare(dtype, *std::ranges::find(pipes, kernel->name, &Pipe::kernel), stream);
  }
  return met;
}

}  // namespace

int main() {
  try {
    return run_benchmark() ? 0 : 1;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 3;
  }
}
