// Holds the declarations by which cuBLASLt is called to its own header, where that is installed.
#include <gtest/gtest.h>

#include "kernels/gemm/cublaslt_abi.h"
#include "tests/support/abi.h"

#if __has_include(<cublasLt.h>)
#include <cublasLt.h>

FLEETPEAK_TRANSLATE(cublasStatus_t, fleetpeak::kernels::lt::Status);
FLEETPEAK_TRANSLATE(cudaDataType_t, fleetpeak::kernels::lt::DataType);
FLEETPEAK_TRANSLATE(cublasComputeType_t, fleetpeak::kernels::lt::ComputeType);
FLEETPEAK_TRANSLATE(cublasLtMatmulDescAttributes_t, fleetpeak::kernels::lt::ProductAttribute);
FLEETPEAK_TRANSLATE(cublasLtMatmulPreferenceAttributes_t, fleetpeak::kernels::lt::PreferenceAttribute);
FLEETPEAK_TRANSLATE(cublasLtHandle_t, fleetpeak::kernels::lt::Library*);
FLEETPEAK_TRANSLATE(cublasLtMatmulDesc_t, fleetpeak::kernels::lt::Operation*);
FLEETPEAK_TRANSLATE(cublasLtMatrixLayout_t, fleetpeak::kernels::lt::Matrix*);
FLEETPEAK_TRANSLATE(cublasLtMatmulPreference_t, fleetpeak::kernels::lt::Preference*);
FLEETPEAK_TRANSLATE(cublasLtMatmulAlgo_t, fleetpeak::kernels::lt::Algorithm);
FLEETPEAK_TRANSLATE(cublasLtMatmulHeuristicResult_t, fleetpeak::kernels::lt::Heuristic);
#endif

namespace fleetpeak::kernels::lt {
namespace {

TEST(CublasLtAbi, MatchesTheHeader) {
#if __has_include(<cublasLt.h>)
  FLEETPEAK_CUBLASLT_FUNCTIONS(FLEETPEAK_EXPECT_SYMBOL)
  const std::vector<std::pair<std::uint64_t, std::uint64_t>> pairs = {
    {success, CUBLAS_STATUS_SUCCESS},
    {alloc_failed, CUBLAS_STATUS_ALLOC_FAILED},
    {mapping_error, CUBLAS_STATUS_MAPPING_ERROR},
    {execution_failed, CUBLAS_STATUS_EXECUTION_FAILED},
    {internal_error, CUBLAS_STATUS_INTERNAL_ERROR},
    {r_32f, CUDA_R_32F},
    {r_64f, CUDA_R_64F},
    {r_16f, CUDA_R_16F},
    {r_8i, CUDA_R_8I},
    {r_32i, CUDA_R_32I},
    {r_16bf, CUDA_R_16BF},
    {r_e4m3, CUDA_R_8F_E4M3},
    {compute_32f, CUBLAS_COMPUTE_32F},
    {compute_64f, CUBLAS_COMPUTE_64F},
    {compute_32i, CUBLAS_COMPUTE_32I},
    {compute_tf32, CUBLAS_COMPUTE_32F_FAST_TF32},
    {0, CUBLAS_OP_N},
    {1, CUBLAS_OP_T},
    {transpose_a, CUBLASLT_MATMUL_DESC_TRANSA},
    {transpose_b, CUBLASLT_MATMUL_DESC_TRANSB},
    {a_scale_pointer, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER},
    {b_scale_pointer, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER},
    {fast_accumulation, CUBLASLT_MATMUL_DESC_FAST_ACCUM},
    {max_workspace_bytes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES},
    {reduction_schemes, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK},
    {implementations, CUBLASLT_MATMUL_PREF_IMPL_MASK},
    {reduce_in_compute_type, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE},
    {tensor_implementations, CUBLASLT_NUMERICAL_IMPL_FLAGS_TENSOR_OP_MASK},
    {sizeof(Algorithm), sizeof(cublasLtMatmulAlgo_t)},
    {sizeof(Heuristic), sizeof(cublasLtMatmulHeuristicResult_t)},
    {offsetof(Heuristic, state), offsetof(cublasLtMatmulHeuristicResult_t, state)},
#if CUBLAS_VER_MAJOR * 100 + CUBLAS_VER_MINOR >= 1208
    {r_e2m1, CUDA_R_4F_E2M1},
    {a_scale_mode, CUBLASLT_MATMUL_DESC_A_SCALE_MODE},
    {b_scale_mode, CUBLASLT_MATMUL_DESC_B_SCALE_MODE},
    {scale_each_16_by_ue4m3, CUBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3},
#endif
  };
  for (std::size_t i = 0; i < pairs.size(); ++i) EXPECT_EQ(pairs[i].first, pairs[i].second) << "pair " << i;
#else
  GTEST_SKIP() << "cublasLt.h is not installed";
#endif
}

}  // namespace
}  // namespace fleetpeak::kernels::lt
