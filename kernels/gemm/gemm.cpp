// Times a product by cuBLASLt, and compares every element of every result.
#include "common/statistics.h"
#include "kernels/gemm/checked_product.h"
#include "kernels/harness/buffers.h"
#include "kernels/harness/pacing.h"

namespace fleetpeak::kernels {

std::optional<Measurement> measure_gemm(const Rig& rig, const Request& request) {
  const auto product = gemm::CheckedProduct::make(rig, request.test, request.seed);
  if (!product) return std::nullopt;
  // Even SMs' flips go to the exact product, and odd ones' to a timed one, so that both checks can be shown.
  const int flip = request.flip_bit_on_sm.value_or(no_sm);
  std::string mismatch = product->check_exactly(flip % 2 == 0 ? std::optional(flip) : std::nullopt);
  product->use_operands(request.seed);
  product->multiply();
  product->learn();
  product->poison();

  const DeviceMemory memory = allocate_on_device(sizeof(Comparison) * most_launches_in_batch);
  auto* const comparisons = reinterpret_cast<Comparison*>(memory.get());
  std::vector<double> values;
  Pacer pacer(request.seconds, product->seconds());
  while (const int launches = pacer.next_batch()) {
    const auto multiply = [&](int /*launch*/) { product->multiply(); };
    const auto compare = [&](int launch) {
      if (flip % 2 == 1 && values.empty() && launch == launches / 2) product->flip_bit(flip);
      product->compare(comparisons + launch);
    };
    rig.stream.fill(comparisons, 0, sizeof(Comparison) * launches);
    double batch_seconds = 0;
    for (const double seconds : time_launches(rig.stream, launches, multiply, compare, request.under_load)) {
      values.push_back(product->ops() / seconds / 1e12);
      batch_seconds += seconds;
    }
    if (mismatch.empty()) mismatch = product->mismatch(rig.stream.download(comparisons, launches));
    pacer.add_batch(launches, batch_seconds, std::nullopt);
  }
  return Measurement{.value = median(values),
                     .spread = robust_spread(values),
                     .launches = static_cast<int>(values.size()),
                     .verified = mismatch.empty(),
                     .mismatch = mismatch,
                     .details = {{"side", product->side()},
                                 {"cublaslt_version", static_cast<double>(*gemm::library_version())}}};
}

}  // namespace fleetpeak::kernels
