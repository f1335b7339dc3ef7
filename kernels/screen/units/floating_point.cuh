// The floating-point pipes, the special functions and the conversions.
#pragma once

#include "kernels/screen/units/forms.cuh"
#include "kernels/screen/units/frame.cuh"

namespace fleetpeak::kernels::screen {

struct Fp64Unit : UnitOf<64, 11, 52> {
  static constexpr std::string_view name = "fp64";
  static constexpr int rounds = 96;
  static constexpr unsigned needs = fp64_pipe;
  template <class Lane>
  __device__ void round(Lane& lane) {
    FLEETPEAK_ROUNDINGS(TERNARY, "fma", ".f64", l, l)
    FLEETPEAK_ROUNDINGS(BINARY, "add", ".f64", l, l)
    FLEETPEAK_ROUNDINGS(BINARY, "mul", ".f64", l, l)
    // What rounding took from a product: all of its upper half cancels.
    FLEETPEAK_PTX_2(".reg .f64 t; mul.rn.f64 t, %1, %2; neg.f64 t, t; fma.rn.f64 %0, %1, %2, t", l, l)
    FLEETPEAK_BINARY("max.f64", l, l)
    FLEETPEAK_TEST("geu.f64", l)
    FLEETPEAK_TEST("eq.f64", l)
  }
};

struct Fp32Unit : UnitOf<32, 8, 23> {
  static constexpr std::string_view name = "fp32";
  static constexpr int rounds = 128;
  template <class Lane>
  __device__ void round(Lane& lane) {
    FLEETPEAK_ROUNDINGS(TERNARY, "fma", ".f32", r, r)
    FLEETPEAK_ROUNDINGS(TERNARY, "fma", ".ftz.f32", r, r)
    FLEETPEAK_ROUNDINGS(BINARY, "add", ".f32", r, r)
    FLEETPEAK_ROUNDINGS(BINARY, "mul", ".f32", r, r)
    FLEETPEAK_TERNARY("fma.rn.f32", r, r)
    FLEETPEAK_TERNARY("fma.rn.sat.f32", r, r)
    FLEETPEAK_BINARY("sub.rn.ftz.f32", r, r)
    FLEETPEAK_BINARY("mul.rn.ftz.f32", r, r)
    FLEETPEAK_PTX_2(".reg .f32 t; mul.rn.f32 t, %1, %2; neg.f32 t, t; fma.rn.f32 %0, %1, %2, t", r, r)
    FLEETPEAK_PTX_2(".reg .f32 t; abs.f32 t, %1; sub.rn.f32 %0, t, %2", r, r)
#if __CUDA_ARCH__ >= 1000
    FLEETPEAK_TERNARY("fma.rn.f32x2", l, l)
    FLEETPEAK_BINARY("add.rn.f32x2", l, l)
    FLEETPEAK_BINARY("mul.rn.f32x2", l, l)
#endif
  }
};

struct Fp16Unit : UnitOf<16, 5, 10> {
  static constexpr std::string_view name = "fp16";
  static constexpr int rounds = 160;
  template <class Lane>
  __device__ void round(Lane& lane) {
    FLEETPEAK_TERNARY("fma.rn.f16x2", r, r)
    FLEETPEAK_TERNARY("fma.rn.f16x2", r, r)
    FLEETPEAK_TERNARY("fma.rn.ftz.f16x2", r, r)
    FLEETPEAK_TERNARY("fma.rn.sat.f16x2", r, r)
    FLEETPEAK_TERNARY("fma.rn.f16", h, h)
    FLEETPEAK_BINARY("add.rn.f16x2", r, r)
    FLEETPEAK_BINARY("add.rn.f16", h, h)
    FLEETPEAK_BINARY("sub.rn.ftz.f16x2", r, r)
    FLEETPEAK_BINARY("mul.rn.f16x2", r, r)
    FLEETPEAK_BINARY("mul.rn.sat.f16x2", r, r)
    FLEETPEAK_BINARY("set.ltu.u32.f16x2", r, r)
    FLEETPEAK_TEST("ge.f16", h)
#if __CUDA_ARCH__ >= 800
    FLEETPEAK_TERNARY("fma.rn.relu.f16x2", r, r)
    FLEETPEAK_BINARY("max.f16x2", r, r)
    FLEETPEAK_BINARY("min.NaN.f16x2", r, r)
#endif
  }
};

struct Bf16Unit : UnitOf<16, 8, 7> {
  static constexpr std::string_view name = "bf16";
  static constexpr int rounds = 192;
  template <class Lane>
  __device__ void round(Lane& lane) {
    FLEETPEAK_TERNARY("fma.rn.bf16x2", r, r)
    FLEETPEAK_TERNARY("fma.rn.bf16x2", r, r)
    FLEETPEAK_TERNARY("fma.rn.bf16x2", r, r)
    FLEETPEAK_TERNARY("fma.rn.relu.bf16x2", r, r)
    FLEETPEAK_TERNARY("fma.rn.bf16", h, h)
    FLEETPEAK_BINARY("max.bf16x2", r, r)
    FLEETPEAK_BINARY("min.NaN.bf16x2", r, r)
#if __CUDA_ARCH__ >= 900
    FLEETPEAK_BINARY("add.rn.bf16x2", r, r)
    FLEETPEAK_BINARY("sub.rn.bf16x2", r, r)
    FLEETPEAK_BINARY("mul.rn.bf16x2", r, r)
    FLEETPEAK_BINARY("set.gt.u32.bf16x2", r, r)
#endif
  }
};

/// FP32, and now and then a format of 16 bits.
struct UnitOfMixedFloats : UnitDefaults {
  __device__ static NumberFormat format(unsigned which) {
    return which % 4 == 2   ? NumberFormat{16, 5, 10}
           : which % 8 == 3 ? NumberFormat{16, 8, 7}
                            : NumberFormat{32, 8, 23};
  }
};

struct ExponentialUnit : UnitOfMixedFloats {
  static constexpr std::string_view name = "exponential";
  static constexpr int rounds = 160;
  template <class Lane>
  __device__ void round(Lane& lane) {
    FLEETPEAK_UNARY("ex2.approx.ftz.f32", r, r)
    FLEETPEAK_UNARY("ex2.approx.ftz.f32", r, r)
    FLEETPEAK_UNARY("ex2.approx.f32", r, r)
    FLEETPEAK_UNARY("lg2.approx.ftz.f32", r, r)
#if __CUDA_ARCH__ >= 750
    FLEETPEAK_UNARY("tanh.approx.f32", r, r)
    FLEETPEAK_UNARY("ex2.approx.f16x2", r, r)
    FLEETPEAK_UNARY("tanh.approx.f16x2", r, r)
#endif
#if __CUDA_ARCH__ >= 900
    FLEETPEAK_UNARY("ex2.approx.ftz.bf16x2", r, r)
#endif
  }
};

struct ReciprocalUnit : UnitOf<32, 8, 23> {
  static constexpr std::string_view name = "reciprocal";
  static constexpr int rounds = 160;
  template <class Lane>
  __device__ void round(Lane& lane) {
    FLEETPEAK_UNARY("rcp.approx.ftz.f32", r, r)
    FLEETPEAK_UNARY("rcp.approx.f32", r, r)
    FLEETPEAK_BINARY("div.approx.ftz.f32", r, r)
    // Half of all random numbers have no root.
    FLEETPEAK_PTX_1(".reg .f32 t; abs.ftz.f32 t, %1; rsqrt.approx.ftz.f32 %0, t", r, r)
    FLEETPEAK_PTX_1(".reg .f32 t; abs.ftz.f32 t, %1; sqrt.approx.ftz.f32 %0, t", r, r)
    FLEETPEAK_UNARY("rsqrt.approx.ftz.f32", r, r)
    FLEETPEAK_UNARY("rcp.approx.ftz.f64", l, l)
    FLEETPEAK_UNARY("rsqrt.approx.ftz.f64", l, l)
  }
};

struct SineUnit : UnitOf<32, 8, 23> {
  static constexpr std::string_view name = "sine";
  static constexpr int rounds = 160;
  template <class Lane>
  __device__ void round(Lane& lane) {
    FLEETPEAK_UNARY("sin.approx.ftz.f32", r, r)
    FLEETPEAK_UNARY("cos.approx.ftz.f32", r, r)
    FLEETPEAK_UNARY("sin.approx.ftz.f32", r, r)
    FLEETPEAK_UNARY("cos.approx.ftz.f32", r, r)
    FLEETPEAK_UNARY("sin.approx.f32", r, r)
    FLEETPEAK_UNARY("cos.approx.f32", r, r)
    FLEETPEAK_UNARY("sin.approx.f32", r, r)
    FLEETPEAK_UNARY("cos.approx.f32", r, r)
  }
};

struct ConvertUnit : UnitDefaults {
  static constexpr std::string_view name = "convert";
  static constexpr int rounds = 96;
  __device__ static NumberFormat format(unsigned which) {
    return which % 8 == 0   ? NumberFormat{64, 11, 52}
           : which % 8 == 1 ? NumberFormat{32, 0, 0}
                            : UnitOfMixedFloats::format(which);
  }
  template <class Lane>
  __device__ void round(Lane& lane) {
    FLEETPEAK_ROUNDINGS(UNARY, "cvt", "i.s32.f32", r, r)
    FLEETPEAK_UNARY("cvt.rni.f32.f32", r, r)
    FLEETPEAK_UNARY("cvt.rzi.u64.f32", l, r)
    FLEETPEAK_UNARY("cvt.rn.f32.s32", r, r)
    FLEETPEAK_UNARY("cvt.rz.f32.u32", r, r)
    FLEETPEAK_UNARY("cvt.rp.f32.u32", r, r)
    FLEETPEAK_UNARY("cvt.rn.f32.s16", r, h)
    FLEETPEAK_UNARY("cvt.rn.f32.u64", r, l)
    FLEETPEAK_UNARY("cvt.rm.f16.f32", h, r)
    FLEETPEAK_UNARY("cvt.f32.f16", r, h)
    FLEETPEAK_UNARY("cvt.rn.f32.f64", r, l)
    FLEETPEAK_UNARY("cvt.f64.f32", l, r)
#if __CUDA_ARCH__ >= 750
    FLEETPEAK_TERNARY("cvt.pack.sat.u8.s32.b32", r, r)
    FLEETPEAK_PTX_2(
        ".reg .s32 a, b; cvt.rni.s32.f32 a, %1; cvt.rni.s32.f32 b, %2; cvt.pack.sat.s8.s32.b32 %0, a, b, 0",
        r, r)
#endif
#if __CUDA_ARCH__ >= 800
    FLEETPEAK_BINARY("cvt.rn.f16x2.f32", r, r)
    FLEETPEAK_BINARY("cvt.rz.relu.f16x2.f32", r, r)
    FLEETPEAK_BINARY("cvt.rn.bf16x2.f32", r, r)
    FLEETPEAK_BINARY("cvt.rz.bf16x2.f32", r, r)
    FLEETPEAK_UNARY("cvt.rna.tf32.f32", r, r)
#endif
  }
};

struct ConvertFp8Unit : UnitDefaults {
  static constexpr std::string_view name = "convert_fp8";
  static constexpr int rounds = 96;
  __device__ static NumberFormat format(unsigned which) {
    return which % 8 == 0 ? NumberFormat{8, 4, 3} : UnitOfMixedFloats::format(which);
  }
  template <class Lane>
  __device__ void round(Lane& lane) {
    FLEETPEAK_BINARY("cvt.rn.satfinite.e4m3x2.f32", h, r)
    FLEETPEAK_BINARY("cvt.rn.satfinite.e5m2x2.f32", h, r)
    FLEETPEAK_BINARY("cvt.rn.satfinite.relu.e4m3x2.f32", h, r)
    FLEETPEAK_BINARY("cvt.rn.satfinite.relu.e5m2x2.f32", h, r)
    FLEETPEAK_UNARY("cvt.rn.satfinite.e4m3x2.f16x2", h, r)
    FLEETPEAK_UNARY("cvt.rn.satfinite.e5m2x2.f16x2", h, r)
    FLEETPEAK_UNARY("cvt.rn.f16x2.e4m3x2", r, h)
    FLEETPEAK_UNARY("cvt.rn.f16x2.e5m2x2", r, h)
#if __CUDA_ARCH_FAMILY_SPECIFIC__ >= 1000
    FLEETPEAK_BINARY("cvt.rn.satfinite.e2m3x2.f32", h, r)
    FLEETPEAK_BINARY("cvt.rn.satfinite.e3m2x2.f32", h, r)
    FLEETPEAK_BINARY("cvt.rp.satfinite.ue8m0x2.f32", h, r)
    FLEETPEAK_PTX_2(".reg .b8 t; cvt.rn.satfinite.e2m1x2.f32 t, %1, %2; cvt.u32.u8 %0, t", r, r)
    FLEETPEAK_PTX_1(".reg .b8 t; cvt.u8.u16 t, %1; cvt.rn.f16x2.e2m1x2 %0, t", r, h)
#endif
  }
};

}  // namespace fleetpeak::kernels::screen
