// Sparse FP4, which 12.0 and 12.1 have and their family does not.
#include "kernels/pipes/mma_sync.cuh"

namespace fleetpeak::kernels {
namespace mma {

struct BlockScaledSparseFp4 : Defaults {
  static constexpr std::string_view name = "mma.sp.m16n8k128.mxf4";
  static constexpr tensor::Problem problem = tensor::sparse(tile_of(formats::e2m1, formats::f32, 2, 14));
  static constexpr int b_words = 2;
  static constexpr Word metadata = tensor::sparsity_metadata(problem.operand);
  __device__ static void multiply_add(Word* d, const Word* a, const Word* b) {
    // Every byte is a scale factor of 1, so it does not matter which lane and byte the selectors name.
    constexpr Word ones = 0x7f7f7f7f;
    asm volatile(FLEETPEAK_MMA_SP
                 "m16n8k128.row.col.kind::mxf4.block_scale.scale_vec::2X.f32.e2m1.e2m1.f32.ue8m0 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9, %10, %11}, {%0, %1, %2, %3}, %12, 0, "
                 "%13, {0, 0}, %13, {0, 0};"
                 : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]), "r"(b[2]), "r"(b[3]),
                   "r"(metadata), "r"(ones));
  }
};

}  // namespace mma

std::vector<Pipe> sm120_mma_sparse_pipes() { return {mma::pipe<mma::BlockScaledSparseFp4>()}; }

}  // namespace fleetpeak::kernels
