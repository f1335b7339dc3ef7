// Integer arithmetic, logic, shifts and comparisons.
#pragma once

#include "kernels/screen/units/forms.cuh"
#include "kernels/screen/units/frame.cuh"

namespace fleetpeak::kernels::screen {

/// Keeps more predicates alive than a thread has, so that the compiler moves them to a register and back.
__device__ __forceinline__ Word through_predicates(const Word (&x)[pool_words], unsigned steps) {
  constexpr int count = 9;
  bool p[count];
#pragma unroll
  for (int i = 0; i < count; ++i) p[i] = x[i % pool_words] < x[(i + 1 + i / pool_words) % pool_words];
  Word result = x[0];
#pragma unroll 1
  for (unsigned step = 0; step <= steps; ++step) {
#pragma unroll
    for (int i = 0; i < count; ++i) {
      if (p[i]) result = result * 5 + i;
      p[i] ^= p[(i + 1) % count];
    }
  }
  return result;
}

struct IntegerUnit : UnitDefaults {
  static constexpr std::string_view name = "integer";
  static constexpr int rounds = 128;
  template <class Lane>
  __device__ void round(Lane& lane) {
    FLEETPEAK_TERNARY("mad.lo.u32", r, r)
    FLEETPEAK_TERNARY("mad.lo.s32", r, r)
    FLEETPEAK_TERNARY("mad.hi.u32", r, r)
    FLEETPEAK_BINARY("mul.hi.s32", r, r)
    FLEETPEAK_BINARY("mul.wide.u32", l, r)
    FLEETPEAK_BINARY("mul.wide.s32", l, r)
    FLEETPEAK_TERNARY("mad.lo.u64", l, l)
    FLEETPEAK_BINARY("add.u64", l, l)
    FLEETPEAK_BINARY("sub.u64", l, l)
    FLEETPEAK_PTX_3("add.u32 %0, %1, %2; sub.u32 %0, %0, %3", r, r)
    FLEETPEAK_PTX_1("add.u32 %0, %1, 0x6b43a9b5; xor.b32 %0, %0, %1", r, r)
    FLEETPEAK_PTX_2(".reg .b64 t; shl.b64 t, %1, 5; add.u64 %0, t, %2", l, l)
    FLEETPEAK_UNARY("abs.s32", r, r)
    FLEETPEAK_TERNARY("sad.u32", r, r)
  }
};

struct Dp4aUnit : UnitOf<8, 0, 0> {
  static constexpr std::string_view name = "dp4a";
  static constexpr int rounds = 192;
  template <class Lane>
  __device__ void round([[maybe_unused]] Lane& lane) {
#if __CUDA_ARCH__ >= 610
    FLEETPEAK_TERNARY("dp4a.s32.s32", r, r)
    FLEETPEAK_TERNARY("dp4a.s32.u32", r, r)
    FLEETPEAK_TERNARY("dp4a.u32.s32", r, r)
    FLEETPEAK_TERNARY("dp4a.u32.u32", r, r)
    FLEETPEAK_TERNARY("dp2a.lo.s32.s32", r, r)
    FLEETPEAK_TERNARY("dp2a.hi.s32.u32", r, r)
    FLEETPEAK_TERNARY("dp2a.lo.u32.s32", r, r)
    FLEETPEAK_TERNARY("dp2a.hi.u32.u32", r, r)
#else
    __trap();
#endif
  }
};

struct LogicUnit : UnitDefaults {
  static constexpr std::string_view name = "logic";
  static constexpr int rounds = 128;
  template <class Lane>
  __device__ void round(Lane& lane) {
    // Between them, these tables give each of the eight inputs both results.
    FLEETPEAK_PTX_3("lop3.b32 %0, %1, %2, %3, 0x96", r, r)
    FLEETPEAK_PTX_3("lop3.b32 %0, %1, %2, %3, 0x69", r, r)
    FLEETPEAK_PTX_3("lop3.b32 %0, %1, %2, %3, 0xe8", r, r)
    FLEETPEAK_PTX_3("lop3.b32 %0, %1, %2, %3, 0x35", r, r)
    FLEETPEAK_BINARY("and.b32", r, r)
    FLEETPEAK_BINARY("or.b32", r, r)
    FLEETPEAK_UNARY("popc.b32", r, r)
    FLEETPEAK_UNARY("bfind.u32", r, r)
    FLEETPEAK_UNARY("bfind.shiftamt.s32", r, r)
    FLEETPEAK_UNARY("brev.b32", r, r)
    FLEETPEAK_PTX_3(
        ".reg .pred p, q, s; setp.lt.s32 p, %1, %2; setp.lt.u32 q, %2, %3; setp.gt.s32 s, %1, %3; "
        "xor.pred p, p, q; xor.pred q, p, s; selp.b32 %0, %1, %2, p; @q not.b32 %0, %0",
        r, r)
    if (lane.round % 16 == 0)
      lane.check(through_predicates(lane.x, lane.round / 16 % 4), lane.x[0], lane.x[1]);
  }
};

struct ShiftUnit : UnitDefaults {
  static constexpr std::string_view name = "shift";
  static constexpr int rounds = 128;
  template <class Lane>
  __device__ void round(Lane& lane) {
    FLEETPEAK_TERNARY("shf.l.wrap.b32", r, r)
    FLEETPEAK_TERNARY("shf.r.wrap.b32", r, r)
    FLEETPEAK_TERNARY("prmt.b32", r, r)
    FLEETPEAK_TERNARY("prmt.b32.f4e", r, r)
    // A random distance would shift everything out.
    FLEETPEAK_PTX_2(".reg .b32 t; shr.u32 t, %2, 26; shl.b32 %0, %1, t", r, r)
    FLEETPEAK_PTX_2(".reg .b32 t; shr.u32 t, %2, 26; shr.s32 %0, %1, t", r, r)
    FLEETPEAK_PTX_2(".reg .b32 t; cvt.u32.u64 t, %2; and.b32 t, t, 63; shl.b64 %0, %1, t", l, l)
    FLEETPEAK_PTX_2(".reg .b32 t; cvt.u32.u64 t, %2; and.b32 t, t, 63; shr.s64 %0, %1, t", l, l)
    FLEETPEAK_PTX_1("bfe.s32 %0, %1, 7, 13", r, r)
#if __CUDA_ARCH__ >= 700
    FLEETPEAK_BINARY("bmsk.wrap.b32", r, r)
#endif
  }
};

struct CompareUnit : UnitDefaults {
  static constexpr std::string_view name = "compare";
  static constexpr int rounds = 96;
  __device__ static NumberFormat format(unsigned which) {
    return which % 2 == 0 ? NumberFormat{32, 8, 23} : NumberFormat{32, 0, 0};
  }
  template <class Lane>
  __device__ void round(Lane& lane) {
    FLEETPEAK_BINARY("max.f32", r, r)
    FLEETPEAK_BINARY("min.ftz.f32", r, r)
    FLEETPEAK_BINARY("set.le.f32.f32", r, r)
    FLEETPEAK_TEST("geu.f32", r)
    FLEETPEAK_TEST("eq.ftz.f32", r)
    FLEETPEAK_TEST("nan.f32", r)
    FLEETPEAK_PTX_3(".reg .pred p; setp.gt.f32 p, %1, %2; selp.f32 %0, %3, %1, p; add.rn.f32 %0, %0, %2", r,
                    r)
    FLEETPEAK_BINARY("max.s32", r, r)
    FLEETPEAK_BINARY("min.u32", r, r)
    FLEETPEAK_PTX_3("add.s32 %0, %1, %2; max.s32 %0, %0, %3", r, r)
    FLEETPEAK_PTX_3("min.s32 %0, %1, %2; min.s32 %0, %0, %3", r, r)
    FLEETPEAK_TEST("lt.s32", r)
    FLEETPEAK_TEST("ne.u32", r)
    FLEETPEAK_TEST("ge.u64", l)
#if __CUDA_ARCH__ >= 800
    FLEETPEAK_BINARY("max.NaN.f32", r, r)
#endif
#if __CUDA_ARCH__ >= 900
    FLEETPEAK_BINARY("max.relu.s16x2", r, r)
    lane.check(__vimax3_s32_relu(lane.x[0], lane.x[3], lane.x[5]), lane.x[0], lane.x[3], lane.x[5]);
#endif
  }
};

/// The scalar unit that serves a whole warp. Most kernels compute their addresses and loop counts there. The
/// compiler chooses it for work on values that all lanes share.
struct UniformUnit : UnitDefaults {
  static constexpr std::string_view name = "uniform";
  static constexpr int rounds = 640;
  static constexpr unsigned threads_per_operation = 32;
  static constexpr int words = 4;
  Word u[words];

  template <class Lane>
  __device__ void begin(Lane& lane) {
    // The compiler keeps a value there only if it comes from the arguments, so each warp counts to its own.
    Wide seed = lane.arguments.seed;
#pragma unroll 1
    for (unsigned warp = __shfl_sync(~0U, threadIdx.x / 32, 0); warp > 0; --warp) seed = mix(seed + golden);
#pragma unroll
    for (int i = 0; i < words; ++i) u[i] = static_cast<Word>(mix(seed + i));
  }

  template <class Lane>
  __device__ void round(Lane& lane) {
#pragma unroll
    for (int i = 0; i < words; ++i) u[i] = stirred(u[i], u[(i + 3) % words]);
    const auto [a, b, c, d] = u;
    lane.check(a * b + c, a, b, c);
    lane.check(Wide{b} * d, b, d);
    lane.check(a + c - d, a, c, d);
    lane.check((b & c) ^ (~b & d), b, c, d);
    lane.check(__funnelshift_r(c, a, b), c, a, b);
    lane.check((d << 3) + a, d, a);
    lane.check(__byte_perm(d, b, 0x3614), d, b);
    Word chosen;
    asm("{ .reg .pred p, q, s; setp.lt.u32 p, %1, %4; setp.gt.s32 q, %2, %3; xor.pred s, p, q; selp.b32 %0, "
        "%2, %3, s;"
        "@p not.b32 %0, %0; selp.b32 %0, %0, %1, q; }"
        : "=r"(chosen)
        : "r"(a), "r"(b), "r"(c), "r"(d));
    lane.check(chosen, a, b, c, d);
    lane.check(__popc(a), a);
    lane.check(__clz(static_cast<int>(c)), c);
  }
};

}  // namespace fleetpeak::kernels::screen
