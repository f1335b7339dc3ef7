// The units, by the first chip that has their instructions. `Results` is as for a Lane.
#pragma once

#include "kernels/screen/units/atomics.cuh"
#include "kernels/screen/units/copies.cuh"
#include "kernels/screen/units/floating_point.cuh"
#include "kernels/screen/units/integer.cuh"
#include "kernels/screen/units/mma_sync.cuh"
#include "kernels/screen/units/warp.cuh"
#include "kernels/screen/units/wgmma.cuh"

namespace fleetpeak::kernels::screen {

template <class Results>
std::vector<Unit> units_from_60() {
  return units_of<Results, Fp64Unit, Fp32Unit, Fp16Unit, IntegerUnit, Dp4aUnit, LogicUnit, ShiftUnit, CompareUnit,
                  ExponentialUnit, ReciprocalUnit, SineUnit, ConvertUnit, ShuffleUnit, VoteUnit, RegistersUnit,
                  SharedMemoryUnit, L1CacheUnit, ConstantCacheUnit<Results>, AtomicsUnit>();
}

template <class Results>
std::vector<Unit> units_from_75() {
  return units_of<Results, UniformUnit, MatrixLoadUnit>();
}

template <class Results>
std::vector<Unit> units_from_80() {
  return units_of<Results, Bf16Unit, ReduceUnit, AsyncCopyUnit, MmaSyncUnit>();
}

template <class Results>
std::vector<Unit> units_from_89() {
  return units_of<Results, ConvertFp8Unit>();
}

template <class Results>
std::vector<Unit> units_from_90() {
  return units_of<Results, MatrixStoreUnit, BulkCopyUnit, ClusterMemoryUnit>();
}

template <class Results>
std::vector<Unit> units_of_90_alone() {
  return units_of<Results, TensorFp64Unit, TensorTf32Unit, TensorFp16Unit, TensorAcc16Unit, TensorBf16Unit,
                  TensorFp8Unit, TensorInt8Unit, TensorTf32SparseUnit, TensorFp16SparseUnit, TensorAcc16SparseUnit,
                  TensorBf16SparseUnit, TensorFp8SparseUnit, TensorInt8SparseUnit>();
}

}  // namespace fleetpeak::kernels::screen
