// `memory_pattern`: marches over all free memory, checking the last pattern as it writes the next.
#include <fmt/format.h>

#include <utility>

#include "kernels/harness/rig.h"
#include "kernels/memory/march_tally.h"
#include "kernels/memory/memory_harness.h"
#include "kernels/runtime/checksum.h"

namespace fleetpeak::kernels {
namespace {

constexpr std::size_t largest_piece_bytes = std::size_t{1} << 30;
constexpr std::size_t smallest_piece_bytes = std::size_t{2} << 20;
/// For the records, and for the driver to load kernels and graphs.
constexpr std::size_t spared_bytes = std::size_t{64} << 20;

class Marcher {
 public:
  Marcher(const Rig& rig, std::size_t bytes) : stream_(rig.stream) {
    // Free memory need not be in one block, and may shrink meanwhile.
    for (std::size_t size = largest_piece_bytes; size >= smallest_piece_bytes;) {
      void* memory = nullptr;
      const cudaError_t status = size <= bytes ? cudaMalloc(&memory, size) : cudaErrorMemoryAllocation;
      if (status == cudaErrorMemoryAllocation) {
        cudaGetLastError();
        size /= 2;
        continue;
      }
      check(status, "cudaMalloc");
      memories_.emplace_back(static_cast<std::byte*>(memory));
      pieces_.push_back({words_, size / sizeof(std::uint64_t)});
      words_ += pieces_.back().words;
      bytes -= size;
    }
    records_ = allocate_on_device(sizeof(MarchRecord) * (pieces_.size() + 1));
  }

  std::uint64_t words() const { return words_; }
  const MarchTally& tally() const { return tally_; }

  /// Every piece is written before any is read again, so no cache can hold what the next march reads.
  void march(const NamedPattern* expected, const NamedPattern* next, std::uint64_t flipped_word,
             const Request& request) {
    auto* const records = reinterpret_cast<MarchRecord*>(records_.get());
    const March kernel = march_kernel(expected != nullptr, next != nullptr);
    const auto clear = [&] { stream_.fill(records, 0, sizeof(MarchRecord) * pieces_.size()); };
    const auto launch_all = [&] {
      for (std::size_t i = 0; i < pieces_.size(); ++i) {
        const auto [first_word, words] = pieces_[i];
        stream_.launch(
            kernel.entry, static_cast<unsigned>(words * sizeof(std::uint64_t) / kernel.tile_bytes),
            kernel.threads, 0,
            MarchArguments{.memory = memories_[i].get(),
                           .expected = expected != nullptr ? expected->words.from(first_word) : Pattern{},
                           .next = next != nullptr ? next->words.from(first_word) : Pattern{},
                           .flipped_word = flipped_word - first_word,
                           .record = records + i});
      }
    };
    const double event_seconds = stream_.run_batch(clear, launch_all, request.under_load);
    const std::vector<MarchRecord> found = stream_.download(records, pieces_.size());
    if (expected != nullptr) tally_.check(pieces_, found, *expected);
    tally_.time(pieces_, found, expected != nullptr && next != nullptr ? 2 : 1, event_seconds);
  }

 private:
  const Stream& stream_;
  std::vector<DeviceMemory> memories_;
  std::vector<Piece> pieces_;
  std::uint64_t words_ = 0;
  DeviceMemory records_;
  MarchTally tally_;
};

}  // namespace

std::optional<Measurement> measure_memory_pattern(const Rig& rig, const Request& request) {
  rig.memory.release();
  std::size_t free_bytes = 0;
  std::size_t total_bytes = 0;
  check(cudaMemGetInfo(&free_bytes, &total_bytes), "cudaMemGetInfo");
  // Memory that the host shares is needed there too.
  const std::size_t wanted = attribute(cudaDevAttrIntegrated, rig.ordinal) != 0 ? free_bytes / 2 : free_bytes;
  Marcher marcher(rig, wanted - std::min(wanted, spared_bytes));
  const std::uint64_t bytes = marcher.words() * sizeof(std::uint64_t);
  if (bytes <= std::uint64_t{4} * attribute(cudaDevAttrL2CacheSize, rig.ordinal)) {
    throw CudaError(cudaErrorMemoryAllocation,
                    fmt::format("only {} MiB of the card's memory are free, too little to get past its cache",
                                free_bytes >> 20));
  }

  std::uint64_t flipped_word =
      request.flip_bit_on_sm ? mix(*request.flip_bit_on_sm + golden) % marcher.words() : no_word;
  Random salts(request.seed);
  std::optional<NamedPattern> written;
  int rounds = 0;
  do {
    for (const NamedPattern& next : march_patterns(salts.next())) {
      marcher.march(written ? &*written : nullptr, &next, std::exchange(flipped_word, no_word), request);
      written = next;
    }
    ++rounds;
  } while (marcher.tally().seconds() < request.seconds);
  marcher.march(&*written, nullptr, no_word, request);

  Measurement result = marcher.tally().measurement();
  const auto tested = static_cast<double>(bytes);
  result.details = {{"coverage", tested / static_cast<double>(free_bytes)},
                    {"share_of_memory", tested / static_cast<double>(total_bytes)},
                    {"tested_bytes", tested},
                    {"rounds", rounds}};
  return result;
}

}  // namespace fleetpeak::kernels
