// The engines that copy without a thread: into shared memory, out of it, and to another SM's.
#pragma once

#include "kernels/pipes/warpgroup.cuh"
#include "kernels/screen/units/storage.cuh"

// The toolkits that know Blackwell have a name for a block's own memory. With the other, 12.x calls the
// driver.
#if __CUDA_ARCH__ >= 1000
#define FLEETPEAK_OWN_SHARED ".shared::cta"
#else
#define FLEETPEAK_OWN_SHARED ".shared::cluster"
#endif

namespace fleetpeak::kernels::screen {

struct AsyncCopyUnit : UnitDefaults {
  static constexpr std::string_view name = "async_copy";
  static constexpr int rounds = 6;
  template <class Lane>
  __device__ void round(Lane& lane) {
    // Rounds take turns with two tiles, so that a slow thread's copy does not meet a fast one's next store.
    uint4* const from = lane.scratch() + lane.round % 2 * 2 * workers;
    from[threadIdx.x] = lane.chunk(0);
    from[workers + threadIdx.x] = lane.chunk(1);
    sync_workers();
    uint4* const to = shared_chunks() + threadIdx.x;
    const uint4* const other = from + other_worker(lane.round);
    // The last copy reads only some of its bytes, and fills up with zeros.
    asm volatile(
        "cp.async.cg.shared.global [%0], [%2], 16;"
        "cp.async.ca.shared.global [%1], [%3], 8;"
        "cp.async.ca.shared.global [%1 + 8], [%3 + 8], 4;"
        "cp.async.ca.shared.global [%1 + 12], [%3 + 12], 4, %4;"
        "cp.async.wait_all;" ::"r"(shared_address(to)),
        "r"(shared_address(to + workers)), "l"(other), "l"(other + workers), "r"(lane.round % 2 * 4)
        : "memory");
    lane.check_moved(to[0]);
    lane.check_moved(to[workers]);
  }
};

/// A tile has a chunk of each worker.
constexpr unsigned tile_bytes = workers * sizeof(uint4);

/// The barrier's phase ends once so many bytes have come.
__device__ inline void expect_bytes(std::uint64_t* barrier, unsigned bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(barrier)),
               "r"(bytes)
               : "memory");
}

/// Two tiles go out to global memory and come back, one of them by a tensor map, which swizzles it. The copy
/// engine also adds the one to the other.
struct BulkCopyUnit : UnitDefaults {
  static constexpr std::string_view name = "bulk_copy";
  static constexpr int rounds = 2;
  static constexpr unsigned needs = tensor_map;
  static_assert(tile_bytes == map_row_bytes * map_box_rows);

  __device__ static uint4* tile(int which) { return shared_chunks() + which * workers; }
  __device__ static std::uint64_t* barrier() { return reinterpret_cast<std::uint64_t*>(tile(4)); }

  template <class Lane>
  __device__ void begin(Lane& /*lane*/) {
    if (threadIdx.x == 0) init_barrier(barrier());
  }

  __device__ static void copy_out_and_back(const void* map, uint4* scratch) {
    const unsigned row = (blockIdx.x * scratch_bytes + tile_bytes) / map_row_bytes;
    const unsigned plain = shared_address(tile(0));
    const unsigned swizzled = shared_address(tile(1));
    const unsigned done = shared_address(barrier());
    asm volatile(
        "cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %5;"
        "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%2, {%6, %3}], [%4];"
        "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
        "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%7], [%1], %5;"
        "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::"l"(scratch),
        "r"(plain), "l"(map), "r"(row), "r"(swizzled), "n"(tile_bytes), "r"(0), "l"(scratch + workers)
        : "memory");
    expect_bytes(barrier(), 2 * tile_bytes);
    asm volatile("cp.async.bulk" FLEETPEAK_OWN_SHARED
                 ".global.mbarrier::complete_tx::bytes [%1], [%0], %5, [%7];"
                 "cp.async.bulk.tensor.2d" FLEETPEAK_OWN_SHARED
                 ".global.mbarrier::complete_tx::bytes [%4], [%2, {%6, %3}], "
                 "[%7];" ::"l"(scratch),
                 "r"(shared_address(tile(2))), "l"(map), "r"(row), "r"(shared_address(tile(3))),
                 "n"(tile_bytes), "r"(0), "r"(done)
                 : "memory");
  }

  template <class Lane>
  __device__ void round(Lane& lane) {
    tile(0)[threadIdx.x] = lane.chunk(0);
    tile(1)[threadIdx.x] = lane.chunk(1);
    publish_shared();
    sync_workers();
    if (threadIdx.x == 0) copy_out_and_back(lane.arguments.tensor_map, lane.scratch());
    __syncwarp();
    await_phase(barrier(), lane.round % 2);
    lane.check_moved(tile(2)[threadIdx.x]);
    lane.check_moved(tile(3)[threadIdx.x]);
  }
};

/// Two SMs write to each other's shared memory and read from it. Both hold the same operands, so each marks
/// what it sends: data that stayed at home would be wrong. The cluster's barrier leaves no room for a heater.
struct ClusterMemoryUnit : UnitDefaults {
  static constexpr std::string_view name = "cluster_memory";
  static constexpr int rounds = 4;
  static constexpr unsigned needs = pairs;
  static constexpr bool has_heater = false;

  __device__ static uint4* tile(int which) { return shared_chunks() + which * workers; }
  __device__ static std::uint64_t* barrier() { return reinterpret_cast<std::uint64_t*>(tile(2)); }
  __device__ static void sync_pair() {
    asm volatile("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;" ::: "memory");
  }
  __device__ static unsigned at_partner(const void* own) {
    unsigned address;
    asm("mapa.shared::cluster.u32 %0, %1, %2;"
        : "=r"(address)
        : "r"(shared_address(own)), "r"(~blockIdx.x % 2));
    return address;
  }
  __device__ static void store_at_partner(const uint4* own, uint4 data) {
    asm volatile("st.shared::cluster.v4.u32 [%0], {%1, %2, %3, %4};" ::"r"(at_partner(own)), "r"(data.x),
                 "r"(data.y), "r"(data.z), "r"(data.w)
                 : "memory");
  }
  __device__ static uint4 marked(uint4 data, unsigned block) {
    const Word mark = block % 2 * ~0U;
    return {data.x ^ mark, data.y ^ mark, data.z ^ mark, data.w ^ mark};
  }

  template <class Lane>
  __device__ void begin(Lane& /*lane*/) {
    if (threadIdx.x == 0) init_barrier(barrier());
    sync_pair();
  }

  template <class Lane>
  __device__ void round(Lane& lane) {
    const unsigned other = other_worker(lane.round);
    const uint4 a = marked(lane.chunk(0), blockIdx.x);
    const uint4 b = marked(lane.chunk(1), blockIdx.x);
    store_at_partner(tile(0) + other, a);
#if __CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ == 0
    // It has no st.async.
    store_at_partner(tile(1) + other, b);
#else
    if (threadIdx.x == 0) expect_bytes(barrier(), tile_bytes);
    asm volatile(
        "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%1, %2, %3, %4}, [%5];" ::
            "r"(at_partner(tile(1) + other)),
        "r"(b.x), "r"(b.y), "r"(b.z), "r"(b.w), "r"(at_partner(barrier()))
        : "memory");
    await_phase(barrier(), lane.round % 2);
#endif
    __syncwarp();
    sync_pair();
    uint4 back;
    asm volatile("ld.shared::cluster.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(back.x), "=r"(back.y), "=r"(back.z), "=r"(back.w)
                 : "r"(at_partner(tile(0) + threadIdx.x))
                 : "memory");
    lane.check_moved(marked(back, blockIdx.x));
    lane.check_moved(marked(tile(0)[threadIdx.x], ~blockIdx.x));
    lane.check_moved(marked(tile(1)[threadIdx.x], ~blockIdx.x));
    // Also keeps a block from leaving while its partner reads.
    sync_pair();
  }
};

}  // namespace fleetpeak::kernels::screen
