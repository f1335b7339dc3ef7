// The part of cublasLt.h that is used, which CUDA 12 and 13 share. Declared here so that the build needs no
// cuBLAS, and so that a build by an older toolkit can ask a newer library for FP4.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "common/symbol.h"

// What a cudaStream_t points to.
struct CUstream_st;

namespace fleetpeak::kernels::lt {

enum Status : int {
  success = 0,
  alloc_failed = 3,
  mapping_error = 11,
  execution_failed = 13,
  internal_error = 14
};

enum DataType : int {
  r_32f = 0,
  r_64f = 1,
  r_16f = 2,
  r_8i = 3,
  r_32i = 10,
  r_16bf = 14,
  r_e4m3 = 28,
  r_e2m1 = 33
};

enum ComputeType : int { compute_32f = 68, compute_64f = 70, compute_32i = 72, compute_tf32 = 77 };

enum ProductAttribute : int {
  transpose_a = 3,
  transpose_b = 4,
  a_scale_pointer = 17,
  b_scale_pointer = 18,
  fast_accumulation = 25,
  a_scale_mode = 31,
  b_scale_mode = 32,
};
inline constexpr std::int32_t scale_each_16_by_ue4m3 = 1;

enum PreferenceAttribute : int { max_workspace_bytes = 1, reduction_schemes = 3, implementations = 12 };
inline constexpr std::uint32_t reduce_in_compute_type = 2;
inline constexpr std::uint64_t tensor_implementations = 0xfe;

using Algorithm = std::array<std::uint64_t, 8>;

struct Heuristic {
  Algorithm algorithm;
  std::size_t workspace_bytes;
  Status state;
  float waves;
  std::array<int, 4> reserved;
};

// Known only by their pointers.
struct Library;
struct Operation;
struct Matrix;
struct Preference;

// clang-format off
#define FLEETPEAK_CUBLASLT_FUNCTIONS(X) \
  X(cublasLtGetVersion, std::size_t()) \
  X(cublasLtCreate, Status(Library**)) \
  X(cublasLtDestroy, Status(Library*)) \
  X(cublasLtMatmulDescCreate, Status(Operation**, ComputeType, DataType)) \
  X(cublasLtMatmulDescDestroy, Status(Operation*)) \
  X(cublasLtMatmulDescSetAttribute, Status(Operation*, ProductAttribute, const void*, std::size_t)) \
  X(cublasLtMatrixLayoutCreate, Status(Matrix**, DataType, std::uint64_t, std::uint64_t, std::int64_t)) \
  X(cublasLtMatrixLayoutDestroy, Status(Matrix*)) \
  X(cublasLtMatmulPreferenceCreate, Status(Preference**)) \
  X(cublasLtMatmulPreferenceDestroy, Status(Preference*)) \
  X(cublasLtMatmulPreferenceSetAttribute, Status(Preference*, PreferenceAttribute, const void*, std::size_t)) \
  X(cublasLtMatmulAlgoGetHeuristic, Status(Library*, Operation*, Matrix*, Matrix*, Matrix*, Matrix*, \
                                           Preference*, int, Heuristic*, int*)) \
  X(cublasLtMatmul, Status(Library*, Operation*, const void*, const void*, Matrix*, const void*, Matrix*, \
                           const void*, const void*, Matrix*, void*, Matrix*, const Algorithm*, void*, \
                           std::size_t, CUstream_st*))
// clang-format on
FLEETPEAK_CUBLASLT_FUNCTIONS(FLEETPEAK_DECLARE_SYMBOL)

}  // namespace fleetpeak::kernels::lt
