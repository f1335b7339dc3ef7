// Atomics on shared and global memory.
#pragma once

#include "kernels/screen/units/frame.cuh"

namespace fleetpeak::kernels::screen {

/// A thread uses what it gets back only from cells of its own. Where threads meet, the operations commute and
/// only the end is read, so their order does not matter.
struct AtomicsUnit : UnitOf<32, 8, 23> {
  static constexpr std::string_view name = "atomics";
  static constexpr int rounds = 80;

  __device__ static Word* shared_cell(unsigned row, unsigned thread = threadIdx.x) {
    return reinterpret_cast<Word*>(shared_chunks()) + row * workers + thread;
  }
  template <class Lane>
  __device__ static Word* global_cell(Lane& lane, unsigned row, unsigned thread = threadIdx.x) {
    return reinterpret_cast<Word*>(lane.scratch()) + row * workers + thread;
  }

  template <class Lane>
  __device__ void begin(Lane& lane) {
    for (unsigned row = 0; row < 4; ++row) *shared_cell(row) = *global_cell(lane, row) = lane.x[0];
    sync_workers();
  }

  /// Each gives back what the one before has left.
  template <class Lane>
  __device__ static void use_own_cell(Lane& lane, Word* cell, int first) {
    const auto x = [&](int i) { return lane.x[(first + i) % pool_words]; };
    const Word old[] = {atomicExch(cell, x(0)),
                        atomicAdd(cell, x(1)),
                        atomicMin(cell, x(2)),
                        atomicXor(cell, x(3)),
                        static_cast<Word>(atomicMax(reinterpret_cast<int*>(cell), static_cast<int>(x(4)))),
                        atomicOr(cell, x(5)),
                        atomicAnd(cell, x(6)),
                        atomicInc(cell, x(7))};
#pragma unroll
    for (int i = 0; i < pool_words; ++i) lane.check(old[(i + 1) % pool_words], old[i], x(i));
  }

  template <class Lane>
  __device__ void round(Lane& lane) {
    use_own_cell(lane, shared_cell(0), 0);
    use_own_cell(lane, shared_cell(1), 3);
    // Global atomics are done in the L2 cache, which all SMs have to share.
    if (lane.round % 16 != 0) return;
    use_own_cell(lane, global_cell(lane, 0), 5);
    Word* const number = global_cell(lane, 1);
    const Word before = atomicExch(number, lane.x[0]);
    lane.check_moved(before);
    lane.check(__float_as_uint(atomicAdd(reinterpret_cast<float*>(number), __uint_as_float(lane.x[1]))),
               before, lane.x[1]);
    lane.check(atomicCAS(shared_cell(0), lane.x[7], lane.x[2]), lane.x[7], lane.x[2]);

    // The compiler cannot tell which memory this is in.
    lane.check_moved(atomicExch(lane.round % 32 == 0 ? number : shared_cell(1), lane.x[6]));

    const unsigned anyone = lane.state[0] >> 23;
    atomicAdd(shared_cell(2, anyone), lane.x[3]);
    atomicAdd(global_cell(lane, 2, anyone), lane.x[4]);
    asm volatile("red.global.xor.b32 [%0], %1;" ::"l"(global_cell(lane, 3, anyone)), "r"(lane.x[5])
                 : "memory");
    __threadfence();
    sync_workers();
    lane.check_moved(*shared_cell(2));
    lane.check_moved(__ldcg(global_cell(lane, 2)) + __ldcg(global_cell(lane, 3)));
    sync_workers();
  }
};

}  // namespace fleetpeak::kernels::screen
