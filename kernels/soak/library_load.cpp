// A soak's load on cuBLASLt. Between the products, the card compares every element of each result with that
// of the batch's first.
#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/gemm/checked_product.h"
#include "kernels/soak/queued_load.h"

namespace fleetpeak::kernels {
namespace {

class LibraryLoad : public QueuedLoad {
 public:
  LibraryLoad(const Stream& stream, std::unique_ptr<gemm::CheckedProduct> product, std::uint64_t seed)
      : stream_(stream),
        seed_(seed),
        product_(std::move(product)),
        launches_(static_cast<std::size_t>(
            std::clamp(std::round(soak_batch_seconds / product_->seconds()), 2.0, most_products))),
        comparisons_(allocate_on_device(sizeof(Comparison) * launches_)),
        downloads_(allocate_pinned(sizeof(Comparison) * launches_ * soak_batches_queued)),
        timers_(launches_ * soak_batches_queued) {}

  Measurement prepare() override {
    const std::string mismatch = product_->check_exactly(std::nullopt);
    return {.verified = mismatch.empty(), .mismatch = mismatch};
  }

  void launch(std::size_t batch, std::optional<int> flip_bit_on_sm) override {
    product_->use_operands(mix(seed_ + batch));
    stream_.fill(comparisons(), 0, sizeof(Comparison) * launches_);
    for (std::size_t launch = 0; launch < launches_; ++launch) {
      const Timer& timer = timers_[slot_of(batch) + launch];
      stream_.record(timer.start);
      product_->multiply();
      stream_.record(timer.stop);
      if (launch == 0) product_->learn();
      if (flip_bit_on_sm && launch == 1) product_->flip_bit(*flip_bit_on_sm);
      product_->compare(comparisons() + launch);
    }
  }

  void download(std::size_t batch) override {
    stream_.copy(download_of(batch), comparisons(), sizeof(Comparison) * launches_);
  }

  // The comparisons are not timed, so the figure is that of `gemm_*` and of what others publish.
  CheckedBatch check(std::size_t batch, double /*event_seconds*/) override {
    double seconds = 0;
    for (const Timer& timer : std::span(timers_).subspan(slot_of(batch), launches_))
      seconds += seconds_between(timer.start, timer.stop);
    const std::string mismatch = product_->mismatch({download_of(batch), launches_});
    return {{.launches = static_cast<int>(launches_), .verified = mismatch.empty(), .mismatch = mismatch},
            product_->ops() * static_cast<double>(launches_) / 1e12,
            seconds};
  }

 private:
  /// Each takes four places in the driver's queue. With that full, the host could not read NVML meanwhile.
  static constexpr double most_products = 56;

  struct Timer {
    Event start = make_event();
    Event stop = make_event();
  };

  std::size_t slot_of(std::size_t batch) const { return batch % soak_batches_queued * launches_; }
  Comparison* comparisons() const { return reinterpret_cast<Comparison*>(comparisons_.get()); }
  Comparison* download_of(std::size_t batch) const {
    return reinterpret_cast<Comparison*>(downloads_.get()) + slot_of(batch);
  }

  const Stream& stream_;
  std::uint64_t seed_;
  std::unique_ptr<gemm::CheckedProduct> product_;
  std::size_t launches_;
  DeviceMemory comparisons_;
  PinnedMemory downloads_;
  std::vector<Timer> timers_;
};

}  // namespace

std::unique_ptr<QueuedLoad> make_library_load(const Rig& rig, const Request& request, std::string_view test) {
  auto product = gemm::CheckedProduct::make(rig, test, request.seed);
  if (!product) return nullptr;
  return std::make_unique<LibraryLoad>(rig.stream, std::move(product), request.fresh_seed);
}

}  // namespace fleetpeak::kernels
