// wgmma and its fences, as the PTX manual spells them. For sm_90a only.
#pragma once

#include <cstdint>

#include "kernels/pipes/warpgroup.cuh"

// An asm statement needs each of its 64 or 128 accumulator registers written out.
// clang-format off
#define FLEETPEAK_FIRST_64 \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
  "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, " \
  "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, " \
  "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define FLEETPEAK_SECOND_64 \
  "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, " \
  "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, " \
  "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, " \
  "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define FLEETPEAK_BIND_4(d, i) "+r"(d[i]), "+r"(d[i + 1]), "+r"(d[i + 2]), "+r"(d[i + 3])
#define FLEETPEAK_BIND_16(d, i) \
  FLEETPEAK_BIND_4(d, i), FLEETPEAK_BIND_4(d, i + 4), FLEETPEAK_BIND_4(d, i + 8), FLEETPEAK_BIND_4(d, i + 12)
#define FLEETPEAK_BIND_64(d, i) \
  FLEETPEAK_BIND_16(d, i), FLEETPEAK_BIND_16(d, i + 16), FLEETPEAK_BIND_16(d, i + 32), FLEETPEAK_BIND_16(d, i + 48)

/// Defines `multiply(d, a, b, add)`: d = a × b, plus d if `add`. `options` are the immediates of that type.
#define FLEETPEAK_WGMMA_32_BIT_SUMS(shape_and_types, options) \
  static constexpr int words = 128; \
  __device__ static void multiply(std::uint32_t (&d)[words], std::uint64_t a, std::uint64_t b, int add) { \
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %130, 0; wgmma.mma_async.sync.aligned." shape_and_types \
                 " {" FLEETPEAK_FIRST_64 ", " FLEETPEAK_SECOND_64 "}, %128, %129, p" options "; }" \
                 : FLEETPEAK_BIND_64(d, 0), FLEETPEAK_BIND_64(d, 64) : "l"(a), "l"(b), "r"(add)); \
  }
#define FLEETPEAK_WGMMA_16_BIT_SUMS(shape_and_types, options) \
  static constexpr int words = 64; \
  __device__ static void multiply(std::uint32_t (&d)[words], std::uint64_t a, std::uint64_t b, int add) { \
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %66, 0; wgmma.mma_async.sync.aligned." shape_and_types \
                 " {" FLEETPEAK_FIRST_64 "}, %64, %65, p" options "; }" \
                 : FLEETPEAK_BIND_64(d, 0) : "l"(a), "l"(b), "r"(add)); \
  }

/// The same for a sparse A in registers. Its `metadata` say which places of B it multiplies.
#define FLEETPEAK_SPARSE_WGMMA_32_BIT_SUMS(shape_and_types, options) \
  static constexpr int words = 128; \
  __device__ static void multiply(std::uint32_t (&d)[words], uint4 a, std::uint64_t b, std::uint32_t metadata, \
                                  int add) { \
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %134, 0; wgmma.mma_async.sp.sync.aligned." shape_and_types \
                 " {" FLEETPEAK_FIRST_64 ", " FLEETPEAK_SECOND_64 "}, {%128, %129, %130, %131}, %132, %133, 0, p" \
                 options "; }" \
                 : FLEETPEAK_BIND_64(d, 0), FLEETPEAK_BIND_64(d, 64) \
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(b), "r"(metadata), "r"(add)); \
  }
#define FLEETPEAK_SPARSE_WGMMA_16_BIT_SUMS(shape_and_types, options) \
  static constexpr int words = 64; \
  __device__ static void multiply(std::uint32_t (&d)[words], uint4 a, std::uint64_t b, std::uint32_t metadata, \
                                  int add) { \
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %70, 0; wgmma.mma_async.sp.sync.aligned." shape_and_types \
                 " {" FLEETPEAK_FIRST_64 "}, {%64, %65, %66, %67}, %68, %69, 0, p" options "; }" \
                 : FLEETPEAK_BIND_64(d, 0) \
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(b), "r"(metadata), "r"(add)); \
  }
// clang-format on

namespace fleetpeak::kernels::wgmma {

__device__ inline void begin_group() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void commit_group() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int words>
__device__ __forceinline__ void wait_for(std::uint32_t (&d)[words]) {
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
  // The compiler does not know that the sums change until here, and could read them earlier.
#pragma unroll
  for (int i = 0; i < words; ++i) asm volatile("" : "+r"(d[i])::"memory");
}

}  // namespace fleetpeak::kernels::wgmma
