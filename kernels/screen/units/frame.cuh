// The kernel around every unit. Each SM runs the same rounds on the same operands, and gives one answer.
#pragma once

#include "kernels/harness/timed_block.cuh"
#include "kernels/screen/units/heater.cuh"

#if __CUDA_ARCH_FAMILY_SPECIFIC__ >= 1000 && __CUDA_ARCH_FAMILY_SPECIFIC__ < 1200
#define FLEETPEAK_HEATS_BY_TCGEN05
#include "kernels/screen/units/heater_tcgen05.cuh"
#endif

namespace fleetpeak::kernels::screen {

/// In an epoch, each of a thread's operands stays of one kind.
constexpr int epochs = 16;

/// A unit has a `name`, the `rounds` of an epoch, and `round(lane)`. The rest it takes from here, unless it
/// says otherwise. Its rounds are so many that a fault in 28 operand bits shows within seconds.
struct UnitDefaults {
  static constexpr unsigned threads = workers;
  static constexpr bool has_heater = true;
  /// The others keep to its first 64 KiB.
  static constexpr bool takes_all_shared_memory = false;
  static constexpr unsigned needs = 0;
  /// A tensor product is NaN if any of its operands is, and infinite for most random bits.
  static constexpr bool sums_products = false;
  static constexpr unsigned threads_per_operation = 1;
  /// The formats of its operands; `which` is any number.
  __device__ static NumberFormat format(unsigned which) { return {which % 2 == 0 ? 32 : 64, 0, 0}; }
  static const void* constants() { return nullptr; }

  template <class Lane>
  __device__ void begin(Lane& /*lane*/) {}
};

template <int bits, int exponent_bits, int mantissa_bits>
struct UnitOf : UnitDefaults {
  __device__ static NumberFormat format(unsigned /*which*/) { return {bits, exponent_bits, mantissa_bits}; }
};

struct MaskTable {
  static constexpr unsigned size = 64;
  OperandMask close[size];
  OperandMask edges[size];
};

/// Half of the epochs have uniform bits, a quarter close numbers and a quarter edge cases. Products get more
/// of the close numbers, and all threads the same edge case, so that most sums still show their terms.
template <class Definition, class Lane>
__device__ __forceinline__ void begin_epoch(Lane& lane, const MaskTable& table, unsigned epoch) {
  const unsigned kind = epoch % 4;
  const bool uniform = kind == 0 || (kind == 2 && !Definition::sums_products);
  const Word dice =
      Definition::sums_products ? static_cast<Word>(mix(lane.arguments.seed + epoch)) : lane.state[0];
#pragma unroll
  for (int i = 0; i < pool_words / 2; ++i) {
    const OperandMask& chosen = (kind == 3 ? table.edges : table.close)[(dice >> 8 * i) % MaskTable::size];
    lane.masks[i] = uniform ? OperandMask{} : chosen;
  }
}

template <class Definition, class Results>
__device__ __forceinline__ Wide work_on(const Arguments& arguments, const MaskTable& table) {
  const Wide own_seed = mix(arguments.seed + threadIdx.x);
  Lane<Definition, Results> lane(arguments, own_seed);
  Definition unit;
  unit.begin(lane);
  Wide checksum = 0;
#pragma unroll 1
  for (unsigned epoch = 0; epoch < epochs; ++epoch) {
    begin_epoch<Definition>(lane, table, epoch);
#pragma unroll 1
    for (int left = arguments.block.passes; left > 0; --left, ++lane.round) {
      lane.draw();
      unit.round(lane);
    }
    checksum = fold(checksum, lane.sum);
  }
  if (threadIdx.x == 0 && blockIdx.x == 0)
    *arguments.operations = Wide{lane.operations} * (Definition::threads / Definition::threads_per_operation);
  return checksum ^ (flips_bit(arguments.block) ? 1 : 0);
}

template <class Definition>
__device__ __forceinline__ void heat(const Arguments& arguments, unsigned* working) {
  const Wide seed = mix(arguments.seed + threadIdx.x);
#ifdef FLEETPEAK_HEATS_BY_TCGEN05
  if constexpr (!Definition::takes_all_shared_memory) {
    if (arguments.heater == Heater::tcgen05)
      return heat_by_tcgen05<tcgen05::Hardware<1>>(seed, shared_chunks() + (64 << 10) / sizeof(uint4),
                                                   working);
  }
#endif
  heat_by_mma_sync(seed, working);
}

template <class Definition>
constexpr unsigned block_threads = Definition::threads + (Definition::has_heater ? heater_threads : 0);

template <class Definition, class Results>
__global__ void __launch_bounds__(block_threads<Definition>, 1) screen_unit(const Arguments arguments) {
  __shared__ MaskTable table;
  __shared__ unsigned working;
  if (threadIdx.x < MaskTable::size) {
    const NumberFormat format = Definition::format(threadIdx.x);
    table.close[threadIdx.x] = close_operands(format, mix(~arguments.seed + threadIdx.x));
    table.edges[threadIdx.x] = edge_operands(format, mix(~arguments.seed + threadIdx.x + MaskTable::size));
  }
  if (threadIdx.x == 0) working = 1;
  run_timed(arguments.block, [&]() -> Wide {
    // By way of a shuffle, so that the compiler knows it to be the same in all lanes.
    if (Definition::has_heater && __shfl_sync(~0U, threadIdx.x / 32, 0) >= Definition::threads / 32) {
      if (arguments.heater != Heater::off) heat<Definition>(arguments, &working);
      return 0;
    }
    const Wide checksum = work_on<Definition, Results>(arguments, table);
    sync_workers<Definition::threads>();
    if (threadIdx.x == 0) atomicExch(&working, 0);
    return checksum;
  });
}

template <class Definition, class Results>
Unit unit_of() {
  return {Definition::name,  screen_unit<Definition, Results>, block_threads<Definition>, Definition::rounds,
          Definition::needs, Definition::constants()};
}

template <class... Definitions>
struct UnitList {
  static std::vector<Unit> units() { return {unit_of<Definitions, AsComputed>()...}; }
};

}  // namespace fleetpeak::kernels::screen
