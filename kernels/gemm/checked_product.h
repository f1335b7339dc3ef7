// A product by cuBLASLt, and the means to hold every element of its results to what it should be.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "kernels/gemm/cublaslt.h"
#include "kernels/harness/rig.h"
#include "kernels/harness/streaming.h"

namespace fleetpeak::kernels::gemm {

class CheckedProduct {
 public:
  /// Null where the library is not installed, or has no such product for this chip.
  static std::unique_ptr<CheckedProduct> make(const Rig& rig, std::string_view test, std::uint64_t seed);

  /// Comes first. It multiplies whole numbers, which show that the answer is right and not merely the same
  /// each time. Gives the mismatch, if there is one.
  std::string check_exactly(std::optional<int> flipped_place);

  // These only put work into the stream, though `flip_bit` waits for it.
  void use_operands(std::uint64_t seed) const { product_.randomise_operands(seed); }
  void multiply() const;
  /// Takes the latest result as the answer to the operands in use.
  void learn() const { stream_.copy(answer(), product_.result(), bytes_); }
  /// So that a result that is not written again is wrong. `compare` does this too.
  void poison() const { stream_.fill(product_.result(), poison_byte, bytes_); }
  /// The lowest bit of one element of the latest result.
  void flip_bit(int place) const;
  /// Compares the latest result with the answer to the operands in use. `found` is on the card, and zeroed.
  void compare(Comparison* found) const;

  /// The first mismatch among these comparisons of random operands; empty if there is none.
  std::string mismatch(std::span<const Comparison> comparisons) const;

  int side() const { return side_; }
  double ops() const { return product_.ops(); }
  /// Of one product, as timed while the algorithm was chosen.
  double seconds() const { return seconds_; }

 private:
  CheckedProduct(const Stream& stream, const Type& type, int side, std::uint64_t seed);
  bool choose_algorithm();
  std::string describe(const Comparison& found, std::string_view source) const;
  std::size_t words() const { return bytes_ / sizeof(std::uint64_t); }
  std::byte* answer() const { return answer_.get(); }

  const Stream& stream_;
  const Type& type_;
  int side_;
  std::uint64_t seed_;
  /// Of one result.
  std::size_t bytes_;
  Product product_;
  DeviceMemory answer_;
  lt::Heuristic algorithm_{};
  double seconds_ = 0;
};

}  // namespace fleetpeak::kernels::gemm
