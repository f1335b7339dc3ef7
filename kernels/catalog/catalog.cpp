#include "kernels/catalog/catalog.h"

#include <algorithm>
#include <array>

#include "catalog/tests.h"

namespace fleetpeak::kernels {

// Each is defined in the room of its test.
Runner measure_pipe, measure_dram_read, measure_dram_write, measure_dram_copy, measure_l2_read, measure_h2d,
    measure_d2h, measure_memory_pattern, measure_gemm, measure_int64, measure_int8_scalar, trace_fma_roofline,
    trace_mma_roofline, measure_soak, measure_screen;
PairRunner measure_peer_copies;

namespace {

constexpr int hopper = 90;

// The first two are as in KernelInfo.
enum Mark : unsigned {
  lower_bound = 1,
  may_stick = 2,
  /// Unless marked so, a kernel is proven on Hopper and nowhere else.
  never_proven = 4,
};

/// In the place of a kernel: that of the soak's main load, which is another test's.
constexpr std::string_view of_main_load;

struct Entry {
  std::string_view test;
  std::variant<Runner*, PairRunner*> runner;
  std::string_view kernel;
  int version;
  int min_cc;
  int max_cc;
  unsigned marks = 0;
};

template <std::size_t size>
consteval std::array<Entry, size> for_this_build(std::array<Entry, size> table) {
#ifndef FLEETPEAK_HAS_KERNELS
  for (Entry& entry : table)
    entry = {entry.test, {}, entry.kernel, entry.version, entry.min_cc, entry.max_cc, entry.marks};
#endif
  return table;
}

// Best first. A card runs the first entry that fits it and that the program was built with.
constexpr auto entries = for_this_build(std::to_array<Entry>({
    {"fp64", measure_pipe, "fma.f64", 2, 60, future_cc},
    {"fp32", measure_pipe, "fma.f32", 2, 60, future_cc},
    {"fp16", measure_pipe, "fma.f16x2", 2, 60, future_cc},
    {"bf16", measure_pipe, "fma.bf16x2", 2, 80, future_cc},
    {"int32", measure_pipe, "mad.lo.u32", 2, 70, future_cc},
    {"dp4a", measure_pipe, "dp4a.s32", 2, 61, future_cc},

    {"tensor_fp64", measure_pipe, "mma.m8n8k4.f64", 1, 80, 80},
    {"tensor_fp64", measure_pipe, "mma.m16n8k16.f64", 2, hopper, hopper},
    {"tensor_fp64", measure_pipe, "mma.m8n8k4.f64", 1, 100, 100},
    {"tensor_fp64", measure_pipe, "mma.m8n8k4.f64", 1, hopper, hopper, lower_bound},
    {"tensor_fp64", measure_pipe, "mma.m8n8k4.f64", 1, 104, 109, lower_bound},
    {"tensor_fp64", measure_pipe, "mma.m8n8k4.f64", 1, 130, future_cc, lower_bound},

    {"tensor_tf32", measure_pipe, "mma.m16n8k8.tf32", 1, 80, 89},
    {"tensor_tf32", measure_pipe, "wgmma.m64n256k8.tf32", 2, hopper, hopper, may_stick},
    {"tensor_tf32", measure_pipe, "tcgen05.m128n256k8.tf32", 1, 100, 119, may_stick},
    {"tensor_tf32", measure_pipe, "mma.m16n8k8.tf32", 1, 120, 129},
    {"tensor_tf32", measure_pipe, "mma.m16n8k8.tf32", 1, hopper, future_cc, lower_bound},

    {"tensor_fp16", measure_pipe, "mma.m8n8k4.f16", 1, 70, 72},
    {"tensor_fp16", measure_pipe, "mma.m16n8k8.f16", 1, 75, 75},
    {"tensor_fp16", measure_pipe, "mma.m16n8k16.f16", 1, 80, 89},
    {"tensor_fp16", measure_pipe, "wgmma.m64n256k16.f16", 2, hopper, hopper, may_stick},
    {"tensor_fp16", measure_pipe, "tcgen05.m128n256k16.f16", 1, 100, 119, may_stick},
    {"tensor_fp16", measure_pipe, "mma.m16n8k16.f16", 1, 120, 129},
    {"tensor_fp16", measure_pipe, "mma.m16n8k16.f16", 1, hopper, future_cc, lower_bound},

    {"tensor_fp16_acc16", measure_pipe, "mma.m8n8k4.f16.acc16", 1, 70, 72},
    {"tensor_fp16_acc16", measure_pipe, "mma.m16n8k8.f16.acc16", 1, 75, 75},
    {"tensor_fp16_acc16", measure_pipe, "mma.m16n8k16.f16.acc16", 1, 80, 89},
    {"tensor_fp16_acc16", measure_pipe, "wgmma.m64n256k16.f16.acc16", 2, hopper, hopper, may_stick},
    {"tensor_fp16_acc16", measure_pipe, "tcgen05.m128n256k16.f16.acc16", 1, 100, 119, may_stick},
    {"tensor_fp16_acc16", measure_pipe, "mma.m16n8k16.f16.acc16", 1, 120, 129},
    {"tensor_fp16_acc16", measure_pipe, "mma.m16n8k16.f16.acc16", 1, hopper, future_cc, lower_bound},

    {"tensor_bf16", measure_pipe, "mma.m16n8k16.bf16", 1, 80, 89},
    {"tensor_bf16", measure_pipe, "wgmma.m64n256k16.bf16", 2, hopper, hopper, may_stick},
    {"tensor_bf16", measure_pipe, "tcgen05.m128n256k16.bf16", 1, 100, 119, may_stick},
    {"tensor_bf16", measure_pipe, "mma.m16n8k16.bf16", 1, 120, 129},
    {"tensor_bf16", measure_pipe, "mma.m16n8k16.bf16", 1, hopper, future_cc, lower_bound},

    {"tensor_fp8", measure_pipe, "mma.m16n8k32.e4m3", 1, 89, 89},
    {"tensor_fp8", measure_pipe, "wgmma.m64n256k32.e4m3", 2, hopper, hopper, may_stick},
    {"tensor_fp8", measure_pipe, "tcgen05.m128n256k32.e4m3", 1, 100, 119, may_stick},
    {"tensor_fp8", measure_pipe, "mma.m16n8k32.e4m3", 1, 120, 129},
    {"tensor_fp8", measure_pipe, "mma.m16n8k32.e4m3.portable", 1, hopper, future_cc, lower_bound},

    {"tensor_int8", measure_pipe, "mma.m8n8k16.s8", 1, 75, 75},
    {"tensor_int8", measure_pipe, "mma.m16n8k32.s8", 1, 80, 89},
    {"tensor_int8", measure_pipe, "wgmma.m64n256k32.s8", 2, hopper, hopper, may_stick},
    {"tensor_int8", measure_pipe, "tcgen05.m128n256k32.s8", 1, 100, 100, may_stick},
    {"tensor_int8", measure_pipe, "mma.m16n8k32.s8", 1, 103, 103},
    {"tensor_int8", measure_pipe, "tcgen05.m128n256k32.s8", 1, 110, 110, may_stick},
    {"tensor_int8", measure_pipe, "mma.m16n8k32.s8", 1, 120, 129},
    {"tensor_int8", measure_pipe, "mma.m16n8k32.s8", 1, hopper, future_cc, lower_bound},

    // From 9.0 on there is no such pipe, and the instruction is a subroutine.
    {"tensor_int4", measure_pipe, "mma.m8n8k32.s4", 1, 75, 75},
    {"tensor_int4", measure_pipe, "mma.m16n8k64.s4", 1, 80, 89},

    // No portable instruction has FP4. The peak of 10.3 needs K = 96 and pairs of SMs.
    {"tensor_fp4", measure_pipe, "tcgen05.m256n224k96.mxf4", 1, 103, 103, may_stick},
    {"tensor_fp4", measure_pipe, "tcgen05.m128n192k64.mxf4", 1, 103, 103, may_stick | lower_bound},
    {"tensor_fp4", measure_pipe, "tcgen05.m128n192k64.mxf4", 1, 100, 119, may_stick},
    {"tensor_fp4", measure_pipe, "mma.m16n8k64.mxf4", 1, 120, 129},

    {"tensor_tf32_sparse", measure_pipe, "mma.sp.m16n8k16.tf32", 1, 80, 89},
    {"tensor_tf32_sparse", measure_pipe, "wgmma.sp.m64n256k16.tf32", 1, hopper, hopper, may_stick},
    {"tensor_tf32_sparse", measure_pipe, "tcgen05.sp.m256n224k16.tf32", 1, 100, 119, may_stick},
    {"tensor_tf32_sparse", measure_pipe, "mma.sp.m16n8k16.tf32", 1, 120, 129},
    {"tensor_tf32_sparse", measure_pipe, "mma.sp.m16n8k16.tf32", 1, hopper, future_cc, lower_bound},

    {"tensor_fp16_sparse", measure_pipe, "mma.sp.m16n8k32.f16", 1, 80, 89},
    {"tensor_fp16_sparse", measure_pipe, "wgmma.sp.m64n256k32.f16", 1, hopper, hopper, may_stick},
    {"tensor_fp16_sparse", measure_pipe, "tcgen05.sp.m256n224k32.f16", 1, 100, 119, may_stick},
    {"tensor_fp16_sparse", measure_pipe, "mma.sp.m16n8k32.f16", 1, 120, 129},
    {"tensor_fp16_sparse", measure_pipe, "mma.sp.m16n8k32.f16", 1, hopper, future_cc, lower_bound},

    {"tensor_fp16_acc16_sparse", measure_pipe, "mma.sp.m16n8k32.f16.acc16", 1, 80, 89},
    {"tensor_fp16_acc16_sparse", measure_pipe, "wgmma.sp.m64n256k32.f16.acc16", 1, hopper, hopper, may_stick},
    {"tensor_fp16_acc16_sparse", measure_pipe, "tcgen05.sp.m256n224k32.f16.acc16", 1, 100, 119, may_stick},
    {"tensor_fp16_acc16_sparse", measure_pipe, "mma.sp.m16n8k32.f16.acc16", 1, 120, 129},
    {"tensor_fp16_acc16_sparse", measure_pipe, "mma.sp.m16n8k32.f16.acc16", 1, hopper, future_cc,
     lower_bound},

    {"tensor_bf16_sparse", measure_pipe, "mma.sp.m16n8k32.bf16", 1, 80, 89},
    {"tensor_bf16_sparse", measure_pipe, "wgmma.sp.m64n256k32.bf16", 1, hopper, hopper, may_stick},
    {"tensor_bf16_sparse", measure_pipe, "tcgen05.sp.m256n224k32.bf16", 1, 100, 119, may_stick},
    {"tensor_bf16_sparse", measure_pipe, "mma.sp.m16n8k32.bf16", 1, 120, 129},
    {"tensor_bf16_sparse", measure_pipe, "mma.sp.m16n8k32.bf16", 1, hopper, future_cc, lower_bound},

    // No portable kernel: where a chip lacks this mma.sp, the code in its place runs out of registers.
    {"tensor_fp8_sparse", measure_pipe, "mma.sp.m16n8k64.e4m3", 1, 89, 89},
    {"tensor_fp8_sparse", measure_pipe, "wgmma.sp.m64n256k64.e4m3", 1, hopper, hopper, may_stick},
    {"tensor_fp8_sparse", measure_pipe, "tcgen05.sp.m256n224k64.e4m3", 1, 100, 119, may_stick},
    {"tensor_fp8_sparse", measure_pipe, "mma.sp.m16n8k64.e4m3", 1, 120, 129},

    {"tensor_int8_sparse", measure_pipe, "mma.sp.m16n8k64.s8", 1, 80, 89},
    {"tensor_int8_sparse", measure_pipe, "wgmma.sp.m64n256k64.s8", 1, hopper, hopper, may_stick},
    {"tensor_int8_sparse", measure_pipe, "tcgen05.sp.m256n224k64.s8", 1, 100, 100, may_stick},
    {"tensor_int8_sparse", measure_pipe, "mma.sp.m16n8k64.s8", 1, 103, 103},
    {"tensor_int8_sparse", measure_pipe, "tcgen05.sp.m256n224k64.s8", 1, 110, 110, may_stick},
    {"tensor_int8_sparse", measure_pipe, "mma.sp.m16n8k64.s8", 1, 120, 129},
    {"tensor_int8_sparse", measure_pipe, "mma.sp.m16n8k64.s8", 1, hopper, future_cc, lower_bound},

    {"tensor_int4_sparse", measure_pipe, "mma.sp.m16n8k128.s4", 1, 80, 89},

    // These two instructions belong to single chips, and not to their families.
    {"tensor_fp4_sparse", measure_pipe, "tcgen05.sp.m256n224k128.mxf4", 1, 100, 100, may_stick},
    {"tensor_fp4_sparse", measure_pipe, "tcgen05.sp.m256n224k128.mxf4", 1, 103, 103, may_stick},
    {"tensor_fp4_sparse", measure_pipe, "tcgen05.sp.m256n224k128.mxf4", 1, 110, 110, may_stick},
    {"tensor_fp4_sparse", measure_pipe, "mma.sp.m16n8k128.mxf4", 1, 120, 121},

    {"dram_read", measure_dram_read, "ld.global.v4", 1, 60, future_cc},
    {"dram_write", measure_dram_write, "st.global.v4", 1, 60, future_cc},
    {"dram_copy", measure_dram_copy, "ld.st.global.v4", 2, hopper, hopper},
    {"dram_copy", measure_dram_copy, "ld.st.global.v4", 1, 60, future_cc},
    {"h2d", measure_h2d, "memcpy.h2d", 1, 60, future_cc},
    {"d2h", measure_d2h, "memcpy.d2h", 1, 60, future_cc},
    {"l2_read", measure_l2_read, "ld.global.cg.v4", 1, 60, future_cc},
    {"memory_pattern", measure_memory_pattern, "march.v4", 1, 60, future_cc},

    {"gemm_fp64", measure_gemm, "cublasLt.f64", 1, 60, future_cc},
    {"gemm_fp32", measure_gemm, "cublasLt.f32", 1, 60, future_cc},
    {"gemm_tf32", measure_gemm, "cublasLt.tf32", 1, 80, future_cc},
    {"gemm_fp16", measure_gemm, "cublasLt.f16", 1, 60, future_cc},
    {"gemm_bf16", measure_gemm, "cublasLt.bf16", 1, 80, future_cc},
    {"gemm_fp8", measure_gemm, "cublasLt.e4m3", 1, 89, future_cc},
    {"gemm_int8", measure_gemm, "cublasLt.s8", 1, 61, future_cc},
    {"gemm_fp4", measure_gemm, "cublasLt.e2m1", 1, 100, future_cc},

    {"int64", measure_int64, "mad.lo.u64", 1, 60, future_cc},
    {"int8_scalar", measure_int8_scalar, "prmt.mad.lo.s32", 1, 60, future_cc},

    {"sweep_fp32", trace_fma_roofline, "ld.fma.f32", 1, 60, future_cc},
    // mma.sync is the fastest instruction only before Hopper and on 12.x.
    {"sweep_tensor_fp16", trace_mma_roofline, "ld.mma.f16", 1, 75, 89},
    {"sweep_tensor_fp16", trace_mma_roofline, "ld.mma.f16", 1, 120, 129},
    {"sweep_tensor_fp16", trace_mma_roofline, "ld.mma.f16", 1, hopper, future_cc, lower_bound},

    {"sustained", measure_soak, of_main_load, 1, 60, future_cc},
    {"screen", measure_screen, "vote", 1, 60, future_cc, may_stick},
    // It has run only from a card to itself.
    {"p2p", measure_peer_copies, "memcpy.peer", 1, 0, future_cc, never_proven},
}));

/// A later member of a family runs the family's code, but may have gained a faster instruction.
bool is_known(int cc) {
  constexpr std::array known{60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 103, 110, 120, 121};
  return std::ranges::find(known, cc) != known.end();
}

std::optional<SoakLoad> best_load(std::string_view test, int cc, const SoakMeans& means) {
  for (const Kernel& kernel : find_kernels(test, cc)) {
    // One that hung by its own fault would cost the card its soak.
    const bool trusted = kernel.proven || !kernel.may_stick || !means.passed_kernels ||
                         std::ranges::count(*means.passed_kernels, kernel.name) > 0;
    if (trusted && (!means.is_built || means.is_built(kernel))) return SoakLoad{std::string(test), kernel};
  }
  return std::nullopt;
}

std::optional<SoakLoad> main_load(int cc, const SoakMeans& means) {
  // Every chip that has both BF16 and FP16 has them at one rate, so either is held to the table's FP16.
  const auto either = [&](const char* bf16, const char* fp16) {
    const std::optional<SoakLoad> load = best_load(bf16, cc, means);
    return load ? load : best_load(fp16, cc, means);
  };
  std::optional<SoakLoad> load = either("tensor_bf16", "tensor_fp16");
  if (means.library == SoakLibrary::always ||
      (means.library == SoakLibrary::if_needed && load && load->kernel.lower_bound)) {
    return either("gemm_bf16", "gemm_fp16");
  }
  if (load) return load;
  load = best_load("fp32", cc, means);
  // Of the tensor rate, which the table must not ask of it.
  if (load) load->kernel.lower_bound = true;
  return load;
}

KernelInfo info_of(const Entry& entry, int cc) {
  if (entry.kernel == of_main_load) return soak_loads(cc).at(0).kernel;
  const bool pipe = is_kind(entry.test, TestKind::pipe);
  const bool portable = (entry.marks & lower_bound) != 0 ||
                        (pipe && has_trait(entry.test, &TestInfo::on_tensor_cores) && !is_known(cc));
  // Hopper runs a pipe's portable kernel only as a fall-back.
  return {.name = std::string(entry.kernel),
          .version = entry.version,
          .proven = cc == hopper && (entry.marks & never_proven) == 0 && !(pipe && portable),
          .lower_bound = portable,
          .may_stick = (entry.marks & may_stick) != 0};
}

}  // namespace

std::vector<Kernel> find_kernels(std::string_view test, int cc) {
  std::vector<Kernel> kernels;
  for (const Entry& entry : entries) {
    if (entry.test != test || cc < entry.min_cc || entry.max_cc < cc) continue;
    if (std::ranges::find(kernels, entry.kernel, &Kernel::name) != kernels.end()) continue;
    kernels.push_back({info_of(entry, cc), entry.runner, is_kind(test, TestKind::pipe)});
  }
  return kernels;
}

std::optional<Kernel> find_kernel(std::string_view test, int cc) {
  std::vector<Kernel> kernels = find_kernels(test, cc);
  return kernels.empty() ? std::nullopt : std::optional(std::move(kernels.front()));
}

SoakMeans soak_means(const Request& request) {
  return {request.passed_kernels, request.soak_on_library ? SoakLibrary::always : SoakLibrary::if_needed};
}

std::vector<SoakLoad> soak_loads(int cc, const SoakMeans& means) {
  const std::optional<SoakLoad> first = main_load(cc, means);
  if (!first) return {};
  std::vector<SoakLoad> loads{*first};
  for (const std::string_view test : std::initializer_list<std::string_view>{
           soak_memory_load, "tensor_fp8", "fp32", "tensor_tf32", "tensor_fp64", "tensor_int8", "fp64",
           "tensor_fp16", "tensor_fp4"}) {
    const std::optional<SoakLoad> load = best_load(test, cc, means);
    // The result is marked proven or not by its main load alone.
    if (load && test != first->test && (load->kernel.proven || !first->kernel.proven)) loads.push_back(*load);
  }
  return loads;
}

}  // namespace fleetpeak::kernels
