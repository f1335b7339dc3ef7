#include "kernels/gemm/checked_product.h"

#include <fmt/format.h>

#include "common/statistics.h"
#include "kernels/harness/buffers.h"

namespace fleetpeak::kernels::gemm {
namespace {

int side_on(const Rig& rig, const Type& type) {
  const std::size_t free_bytes = free_device_bytes();
  const Capacity capacity{.cc = rig.cc,
                          .sm_clocks_per_second = 1e3 * attribute(cudaDevAttrClockRate, rig.ordinal) *
                                                  attribute(cudaDevAttrMultiProcessorCount, rig.ordinal),
                          .fp64_ratio = attribute(cudaDevAttrSingleToDoublePrecisionPerfRatio, rig.ordinal),
                          .free_bytes = free_bytes};
  if (const std::optional<int> side = side_for(type, capacity)) return *side;
  throw CudaError(cudaErrorMemoryAllocation,
                  fmt::format("only {} MiB of the card's memory are free, too little for the matrices",
                              free_bytes >> 20));
}

}  // namespace

std::unique_ptr<CheckedProduct> CheckedProduct::make(const Rig& rig, std::string_view test,
                                                     std::uint64_t seed) {
  if (!library_version()) return nullptr;
  const Type& type = type_of(test);
  std::unique_ptr<CheckedProduct> product(new CheckedProduct(rig.stream, type, side_on(rig, type), seed));
  if (!product->choose_algorithm()) return nullptr;
  return product;
}

CheckedProduct::CheckedProduct(const Stream& stream, const Type& type, int side, std::uint64_t seed)
    : stream_(stream),
      type_(type),
      side_(side),
      seed_(seed),
      bytes_(matrix_bytes(type.result, side)),
      product_(type, side, stream),
      answer_(allocate_on_device(bytes_)) {}

// The fastest of the library's first few guesses. They take turns, so that a falling clock favours none.
bool CheckedProduct::choose_algorithm() {
  constexpr int guesses = 4;
  constexpr int turns = 3;
  use_operands(seed_);
  std::vector<lt::Heuristic> algorithms = product_.algorithms(guesses);
  // The first launch of each also loads its code.
  std::erase_if(algorithms, [&](const lt::Heuristic& algorithm) { return !product_.multiply(algorithm); });
  const auto count = static_cast<int>(algorithms.size());
  const std::vector<double> seconds = time_launches(
      stream_, turns * count, [&](int launch) { product_.multiply(algorithms[launch % count]); }, {}, {});
  for (int i = 0; i < count; ++i) {
    std::vector<double> own(turns);
    for (int turn = 0; turn < turns; ++turn) own[turn] = seconds[turn * count + i];
    if (i > 0 && median(own) >= seconds_) continue;
    algorithm_ = algorithms[i];
    seconds_ = median(own);
  }
  return count > 0;
}

std::string CheckedProduct::check_exactly(std::optional<int> flipped_place) {
  const ExactProduct exact = exact_product(type_, side_, seed_);
  fill_repeating(stream_, product_.a(), matrix_bytes(type_.operand, side_), exact.a);
  fill_repeating(stream_, product_.b(), matrix_bytes(type_.operand, side_), exact.b);
  fill_repeating(stream_, answer(), bytes_, exact.result);
  poison();
  multiply();
  if (flipped_place) flip_bit(*flipped_place);
  const DeviceMemory memory = allocate_on_device(sizeof(Comparison));
  auto* const found = reinterpret_cast<Comparison*>(memory.get());
  stream_.fill(found, 0, sizeof(Comparison));
  compare(found);
  return describe(stream_.download(found, 1).front(), "the host's reference");
}

// A launch that is refused now leaves the poison, which the comparison finds.
void CheckedProduct::multiply() const { product_.multiply(algorithm_); }

void CheckedProduct::flip_bit(int place) const {
  std::byte* element = product_.result() + mix(place + golden) % words() * sizeof(std::uint64_t);
  const int flipped = std::to_integer<int>(stream_.download(element, 1).front()) ^ 1;
  stream_.fill(element, flipped, 1);
}

void CheckedProduct::compare(Comparison* found) const {
  stream_.launch(compare_kernel(), streaming_blocks, streaming_threads, 0,
                 {reinterpret_cast<std::uint64_t*>(product_.result()),
                  reinterpret_cast<const std::uint64_t*>(answer()), words(), found});
}

std::string CheckedProduct::mismatch(std::span<const Comparison> comparisons) const {
  for (const Comparison& found : comparisons) {
    if (found.equal_words != words()) return describe(found, "an earlier result on the same random data");
  }
  return {};
}

std::string CheckedProduct::describe(const Comparison& found, std::string_view source) const {
  if (found.equal_words == words()) return {};
  if (found.not_first_wrong_word == 0) return "not all of a result was compared";
  const std::size_t wrong = words() - found.equal_words;
  const std::size_t column_words = words() / side_;
  const std::size_t first = ~found.not_first_wrong_word;
  return fmt::format("{} {} from {}, the first in column {} at row {}", wrong,
                     wrong == 1 ? "word differs" : "words differ", source, first / column_words,
                     first % column_words * side_ / column_words);
}

}  // namespace fleetpeak::kernels::gemm
