// What the lanes of a warp do together.
#pragma once

#include "kernels/screen/units/forms.cuh"
#include "kernels/screen/units/frame.cuh"

namespace fleetpeak::kernels::screen {

struct ShuffleUnit : UnitDefaults {
  static constexpr std::string_view name = "shuffle";
  static constexpr int rounds = 192;
  template <class Lane>
  __device__ void round(Lane& lane) {
#pragma unroll
    for (int i = 0; i < pool_words; i += 4) {
      lane.check_moved(__shfl_sync(~0U, lane.x[i], threadIdx.x * (lane.round | 1) + i));
      lane.check_moved(__shfl_xor_sync(~0U, lane.x[i + 1], lane.round % 32));
      lane.check_moved(__shfl_up_sync(~0U, lane.x[i + 2], 1 + i));
      lane.check_moved(__shfl_down_sync(~0U, lane.x[i + 3], 2 + i));
    }
  }
};

/// The operand of a vote is the predicates of all 32 lanes, which a ballot gives back.
struct VoteUnit : UnitDefaults {
  static constexpr std::string_view name = "vote";
  static constexpr int rounds = 96;
  static constexpr unsigned threads_per_operation = 32;
  template <class Lane>
  __device__ void round(Lane& lane) {
#pragma unroll
    for (int word = 0; word < 4; ++word) {
#pragma unroll
      for (int bit = 0; bit < 32; ++bit) {
        // The compiler takes seven predicates from a byte at once.
        if (bit % 8 == 7) continue;
        Word ballot;
        asm volatile(
            "{ .reg .pred p; .reg .b32 t; and.b32 t, %1, %2; setp.ne.u32 p, t, 0; vote.sync.ballot.b32 %0, "
            "p, -1; }"
            : "=r"(ballot)
            : "r"(lane.state[word]), "r"(1U << bit));
        lane.check_moved(ballot);
      }
    }
    const Word rare = lane.state[4] % 64;
    const Word all = __all_sync(~0U, rare != 0);
    const Word any = __any_sync(~0U, rare == 1);
    const Word alike = __uni_sync(~0U, rare == 2);
    Word in_block;
    asm volatile("{ .reg .pred p; setp.eq.u32 p, %1, 3; bar.red.popc.u32 %0, 1, %2, p; }"
                 : "=r"(in_block)
                 : "r"(rare), "n"(workers));
    lane.check(in_block << 3 | all << 2 | any << 1 | alike, lane.state[4]);
#if __CUDA_ARCH__ >= 700
    // It takes a step for each different value.
    lane.check(__match_any_sync(~0U, lane.state[5] & 0x80000100), lane.state[5]);
#endif
  }
};

struct ReduceUnit : UnitOf<32, 0, 0> {
  static constexpr std::string_view name = "reduce";
  static constexpr int rounds = 128;
  template <class Lane>
  __device__ void round(Lane& lane) {
    FLEETPEAK_PTX_1("redux.sync.add.u32 %0, %1, -1", r, r)
    FLEETPEAK_PTX_1("redux.sync.add.s32 %0, %1, -1", r, r)
    FLEETPEAK_PTX_1("redux.sync.xor.b32 %0, %1, -1", r, r)
    FLEETPEAK_PTX_1("redux.sync.min.u32 %0, %1, -1", r, r)
    FLEETPEAK_PTX_1("redux.sync.max.s32 %0, %1, -1", r, r)
    FLEETPEAK_PTX_1("redux.sync.min.s32 %0, %1, -1", r, r)
    // Of 32 random words these would be all ones and all zeros, so each lane brings one bit.
    FLEETPEAK_PTX_1(".reg .b32 t; shf.l.wrap.b32 t, 0, 1, %1; redux.sync.or.b32 %0, t, -1", r, r)
    FLEETPEAK_PTX_1(".reg .b32 t; shf.l.wrap.b32 t, -1, -2, %1; redux.sync.and.b32 %0, t, -1", r, r)
  }
};

}  // namespace fleetpeak::kernels::screen
