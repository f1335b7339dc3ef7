#include "kernels/gemm/cublaslt.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include "kernels/harness/buffers.h"
#include "kernels/runtime/measurement.h"

namespace fleetpeak::kernels::gemm {
namespace {

/// What NVIDIA asks for on Hopper and later.
constexpr std::size_t workspace_bytes = std::size_t{32} << 20;

/// Null where it is not installed.
void* loaded_library() {
  static void* const library = []() -> void* {
    // This build's own version first: the driver is known to be new enough for that.
    for (const int major : {CUDART_VERSION / 1000, 12, 13}) {
      for (const char* folder : {"", "/usr/local/cuda/lib64/"}) {
        const std::string path = fmt::format("{}libcublasLt.so.{}", folder, major);
        if (void* found = dlopen(path.c_str(), RTLD_LAZY)) return found;
      }
    }
    return nullptr;
  }();
  return library;
}

/// False for a refusal. A failure on the card is thrown, since it must not pass for a missing feature.
template <class... Parameters>
bool call_library(Symbol<lt::Status(Parameters...)> symbol, std::type_identity_t<Parameters>... arguments) {
  const auto function = symbol.in(loaded_library());
  if (function == nullptr) return false;
  const lt::Status status = function(arguments...);
  if (status == lt::success) return true;
  check(cudaDeviceSynchronize(), symbol.name);
  const std::string message = fmt::format("{}: cuBLAS status {}", symbol.name, static_cast<int>(status));
  if (status == lt::alloc_failed) throw CudaError(cudaErrorMemoryAllocation, message);
  if (status == lt::mapping_error || status == lt::execution_failed || status == lt::internal_error)
    throw CudaError(cudaErrorUnknown, message);
  return false;
}

/// Null if the library refuses.
template <class Object>
std::shared_ptr<Object> create(auto creator, Symbol<lt::Status(Object*)> destroyer, auto... arguments) {
  const auto destroy = destroyer.in(loaded_library());
  Object* handle = nullptr;
  if (destroy == nullptr || !call_library(creator, &handle, arguments...)) return nullptr;
  return {handle, destroy};
}

}  // namespace

std::optional<std::size_t> library_version() {
  const auto version = lt::cublasLtGetVersion.in(loaded_library());
  return version != nullptr ? std::optional(version()) : std::nullopt;
}

Product::Product(const Type& type, int side, const Stream& stream, Layout layout)
    : type_(type),
      side_(side),
      stream_(stream),
      a_(allocate_on_device(matrix_bytes(type.operand, side))),
      b_(allocate_on_device(matrix_bytes(type.operand, side))),
      result_(allocate_on_device(matrix_bytes(type.result, side))),
      workspace_(allocate_on_device(workspace_bytes)) {
  supported_ = describe(layout);
}

bool Product::describe(Layout layout) {
  const auto rows = static_cast<std::uint64_t>(side_);
  const lt::DataType scale =
      type_.compute == lt::compute_64f || type_.compute == lt::compute_32i ? type_.result_code : lt::r_32f;
  library_ = create(lt::cublasLtCreate, lt::cublasLtDestroy);
  product_ = create(lt::cublasLtMatmulDescCreate, lt::cublasLtMatmulDescDestroy, type_.compute, scale);
  operand_layout_ = create(lt::cublasLtMatrixLayoutCreate, lt::cublasLtMatrixLayoutDestroy,
                           type_.operand_code, rows, rows, std::int64_t{side_});
  result_layout_ = create(lt::cublasLtMatrixLayoutCreate, lt::cublasLtMatrixLayoutDestroy, type_.result_code,
                          rows, rows, std::int64_t{side_});
  preference_ = create(lt::cublasLtMatmulPreferenceCreate, lt::cublasLtMatmulPreferenceDestroy);
  if (!library_ || !product_ || !operand_layout_ || !result_layout_ || !preference_) return false;

  bool accepted = true;
  const auto set = [&](lt::ProductAttribute name, auto value) {
    accepted &= call_library(lt::cublasLtMatmulDescSetAttribute, product_.get(), name, &value, sizeof value);
  };
  const auto prefer = [&](lt::PreferenceAttribute name, auto value) {
    accepted &=
        call_library(lt::cublasLtMatmulPreferenceSetAttribute, preference_.get(), name, &value, sizeof value);
  };
  set(lt::transpose_a, std::int32_t{layout.transpose_a});
  set(lt::transpose_b, std::int32_t{layout.transpose_b});
  prefer(lt::max_workspace_bytes, std::uint64_t{workspace_bytes});
  // The other schemes round partial sums to the result's type.
  prefer(lt::reduction_schemes, lt::reduce_in_compute_type);
  // The environment can ask the library to emulate FP32 on the tensor cores.
  if (type_.test == "gemm_fp32") prefer(lt::implementations, ~lt::tensor_implementations);
  if (type_.operand_code == lt::r_e4m3) set(lt::fast_accumulation, std::int8_t{1});
  if (type_.operand_code == lt::r_e2m1) {
    // FP4 has no unscaled form. With every scale 1, their tiled layout does not matter.
    block_scales_ = allocate_on_device(rows * rows / 16);
    stream_.fill(block_scales_.get(), encode_whole(formats::e4m3, 1), rows * rows / 16);
    for (const auto mode : {lt::a_scale_mode, lt::b_scale_mode}) set(mode, lt::scale_each_16_by_ue4m3);
    for (const auto pointer : {lt::a_scale_pointer, lt::b_scale_pointer}) set(pointer, block_scales_.get());
  }
  return accepted;
}

std::vector<lt::Heuristic> Product::algorithms(int most) const {
  std::vector<lt::Heuristic> found(most);
  int count = 0;
  if (!supported_ || !call_library(lt::cublasLtMatmulAlgoGetHeuristic, library_.get(), product_.get(),
                                   operand_layout_.get(), operand_layout_.get(), result_layout_.get(),
                                   result_layout_.get(), preference_.get(), most, found.data(), &count)) {
    return {};
  }
  found.resize(count);
  std::erase_if(found, [](const lt::Heuristic& heuristic) { return heuristic.state != lt::success; });
  return found;
}

bool Product::multiply(const lt::Heuristic& algorithm) const {
  const auto scaled_by = [&](auto alpha) {
    const decltype(alpha) beta = 0;
    return call_library(lt::cublasLtMatmul, library_.get(), product_.get(), &alpha, a(),
                        operand_layout_.get(), b(), operand_layout_.get(), &beta, result(),
                        result_layout_.get(), result(), result_layout_.get(), &algorithm.algorithm,
                        workspace_.get(), workspace_bytes, stream_.get());
  };
  constexpr float scale = 1.0F / (1 << -scale_exponent);
  if (type_.compute == lt::compute_32i) return scaled_by(std::int32_t{1});
  return type_.compute == lt::compute_64f ? scaled_by(double{scale}) : scaled_by(scale);
}

void Product::randomise_operands(std::uint64_t seed) const {
  for (std::byte* operand : {a(), b()}) {
    seed = mix(seed + golden);
    fill_random(stream_, operand, matrix_bytes(type_.operand, side_), seed, type_.random_bits,
                type_.set_bits);
  }
}

}  // namespace fleetpeak::kernels::gemm
