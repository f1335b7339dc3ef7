// cuBLASLt, loaded when it is first needed.
#pragma once

#include <memory>
#include <vector>

#include "kernels/gemm/gemm_problem.h"
#include "kernels/runtime/runtime.h"

namespace fleetpeak::kernels::gemm {

/// As 130100 for 13.1.0; nothing where the library is not installed.
std::optional<std::size_t> library_version();

/// Which way each operand lies. By default the terms of a sum are next to each other in both, which is the
/// one layout that every type allows.
struct Layout {
  bool transpose_a = true;
  bool transpose_b = false;
};

/// One product of square matrices, with their memory, on the current device. Needs the library.
class Product {
 public:
  Product(const Type& type, int side, const Stream& stream, Layout layout = {});

  /// The library's best guesses, best first; none where it has no such product for this chip.
  std::vector<lt::Heuristic> algorithms(int most) const;
  /// Puts the product into the stream. False if the library refuses the algorithm after all.
  bool multiply(const lt::Heuristic& algorithm) const;
  void randomise_operands(std::uint64_t seed) const;

  std::byte* a() const { return a_.get(); }
  std::byte* b() const { return b_.get(); }
  std::byte* result() const { return result_.get(); }
  double ops() const { return 2.0 * side_ * side_ * side_; }

 private:
  bool describe(Layout layout);

  const Type& type_;
  int side_;
  const Stream& stream_;
  DeviceMemory a_, b_, result_, workspace_, block_scales_;
  std::shared_ptr<lt::Library> library_;
  std::shared_ptr<lt::Operation> product_;
  std::shared_ptr<lt::Matrix> operand_layout_, result_layout_;
  std::shared_ptr<lt::Preference> preference_;
  bool supported_ = false;
};

}  // namespace fleetpeak::kernels::gemm
