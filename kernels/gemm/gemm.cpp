// Times a product by cuBLASLt, and compares every element of every result.
#include <fmt/format.h>

#include <algorithm>

#include "common/statistics.h"
#include "kernels/gemm/cublaslt.h"
#include "kernels/harness/buffers.h"
#include "kernels/harness/pacing.h"
#include "kernels/harness/rig.h"
#include "kernels/harness/streaming.h"

namespace fleetpeak::kernels {
namespace gemm {
namespace {

struct Choice {
  lt::Heuristic algorithm;
  double seconds;
};

/// The fastest of the library's first few guesses. They take turns, so that a falling clock favours none.
std::optional<Choice> fastest_algorithm(const Product& product, const Stream& stream) {
  constexpr int guesses = 4;
  constexpr int turns = 3;
  std::vector<lt::Heuristic> algorithms = product.algorithms(guesses);
  // The first launch of each also loads its code.
  std::erase_if(algorithms, [&](const lt::Heuristic& algorithm) { return !product.multiply(algorithm); });
  const auto count = static_cast<int>(algorithms.size());
  const std::vector<double> seconds = time_launches(
      stream, turns * count, [&](int launch) { product.multiply(algorithms[launch % count]); }, {}, {});
  std::optional<Choice> best;
  for (int i = 0; i < count; ++i) {
    std::vector<double> own(turns);
    for (int turn = 0; turn < turns; ++turn) own[turn] = seconds[turn * count + i];
    if (!best || median(own) < best->seconds) best = {algorithms[i], median(own)};
  }
  return best;
}

/// Holds a product's results to what they should be.
class Checker {
 public:
  Checker(const Product& product, const Type& type, int side, const Stream& stream)
      : product_(product),
        stream_(stream),
        side_(side),
        bytes_(matrix_bytes(type.result, side)),
        expected_(allocate_on_device(bytes_)),
        comparisons_(allocate_on_device(sizeof(Comparison) * most_launches_in_batch)) {}

  void expect_repeating(const std::vector<std::uint8_t>& period) const {
    fill_repeating(stream_, expected_.get(), bytes_, period);
    stream_.fill(product_.result(), poison_byte, bytes_);
  }

  void expect_latest_result() const {
    stream_.copy(expected_.get(), product_.result(), bytes_);
    stream_.fill(product_.result(), poison_byte, bytes_);
  }

  /// The lowest bit of one element of the latest result.
  void flip_bit(int place) const {
    std::byte* element = product_.result() + mix(place + golden) % words() * sizeof(std::uint64_t);
    const int flipped = std::to_integer<int>(stream_.download(element, 1).front()) ^ 1;
    stream_.fill(element, flipped, 1);
  }

  void compare(int slot) const {
    stream_.fill(comparisons() + slot, 0, sizeof(Comparison));
    stream_.launch(compare_kernel(), streaming_blocks, streaming_threads, 0,
                   {reinterpret_cast<std::uint64_t*>(product_.result()),
                    reinterpret_cast<const std::uint64_t*>(expected_.get()), words(), comparisons() + slot});
  }

  /// Reads the first `slots` comparisons, whose expected result came from `source`.
  void collect(int slots, std::string_view source) {
    for (const Comparison& found : stream_.download(comparisons(), slots)) {
      if (found.equal_words == words() || !mismatch_.empty()) continue;
      const std::size_t wrong = words() - found.equal_words;
      const std::size_t column_words = words() / side_;
      const std::size_t first = ~found.not_first_wrong_word;
      mismatch_ = found.not_first_wrong_word == 0
                      ? "not all of a result was compared"
                      : fmt::format("{} {} from {}, the first in column {} at row {}", wrong,
                                    wrong == 1 ? "word differs" : "words differ", source,
                                    first / column_words, first % column_words * side_ / column_words);
    }
  }

  const std::string& mismatch() const { return mismatch_; }

 private:
  std::size_t words() const { return bytes_ / sizeof(std::uint64_t); }
  Comparison* comparisons() const { return reinterpret_cast<Comparison*>(comparisons_.get()); }

  const Product& product_;
  const Stream& stream_;
  int side_;
  std::size_t bytes_;
  DeviceMemory expected_;
  DeviceMemory comparisons_;
  std::string mismatch_;
};

int side_on(const Rig& rig, const Type& type) {
  const Capacity capacity{.cc = rig.cc,
                          .sm_clocks_per_second = 1e3 * attribute(cudaDevAttrClockRate, rig.ordinal) *
                                                  attribute(cudaDevAttrMultiProcessorCount, rig.ordinal),
                          .fp64_ratio = attribute(cudaDevAttrSingleToDoublePrecisionPerfRatio, rig.ordinal),
                          .free_bytes = free_device_bytes()};
  if (const std::optional<int> side = side_for(type, capacity)) return *side;
  throw CudaError(cudaErrorMemoryAllocation,
                  fmt::format("only {} MiB of the card's memory are free, too little for the matrices",
                              capacity.free_bytes >> 20));
}

}  // namespace
}  // namespace gemm

std::optional<Measurement> measure_gemm(const Rig& rig, const Request& request) {
  using namespace gemm;
  if (!library_version()) return std::nullopt;
  const Type& type = type_of(request.test);
  const int side = side_on(rig, type);
  const Product product(type, side, rig.stream);
  product.randomise_operands(request.seed);
  const std::optional<Choice> choice = fastest_algorithm(product, rig.stream);
  if (!choice) return std::nullopt;
  // A launch that is refused now leaves the poison, which the comparison finds.
  const auto multiply = [&](int /*launch*/ = 0) { product.multiply(choice->algorithm); };
  Checker checker(product, type, side, rig.stream);

  // First whole numbers, which show that the answer is right and not merely the same each time.
  const ExactProduct exact = exact_product(type, side, request.seed);
  fill_repeating(rig.stream, product.a(), matrix_bytes(type.operand, side), exact.a);
  fill_repeating(rig.stream, product.b(), matrix_bytes(type.operand, side), exact.b);
  checker.expect_repeating(exact.result);
  multiply();
  // Even SMs' flips go to this product, and odd ones' to a timed one, so that both checks can be shown.
  const int flip = request.flip_bit_on_sm.value_or(no_sm);
  if (flip % 2 == 0) checker.flip_bit(flip);
  checker.compare(0);
  checker.collect(1, "the host's reference");

  product.randomise_operands(request.seed);
  multiply();
  checker.expect_latest_result();
  std::vector<double> values;
  Pacer pacer(request.seconds, choice->seconds);
  while (const int launches = pacer.next_batch()) {
    const auto compare = [&](int launch) {
      if (flip % 2 == 1 && values.empty() && launch == launches / 2) checker.flip_bit(flip);
      checker.compare(launch);
    };
    double batch_seconds = 0;
    for (const double seconds : time_launches(rig.stream, launches, multiply, compare, request.under_load)) {
      values.push_back(product.ops() / seconds / 1e12);
      batch_seconds += seconds;
    }
    checker.collect(launches, "an earlier result on the same random data");
    pacer.add_batch(launches, batch_seconds, std::nullopt);
  }
  return Measurement{
      .value = median(values),
      .spread = robust_spread(values),
      .launches = static_cast<int>(values.size()),
      .verified = checker.mismatch().empty(),
      .mismatch = checker.mismatch(),
      .details = {{"side", side}, {"cublaslt_version", static_cast<double>(*library_version())}}};
}

}  // namespace fleetpeak::kernels
