// The units, by the first chip that has their instructions.
#pragma once

#include "kernels/screen/units/atomics.cuh"
#include "kernels/screen/units/copies.cuh"
#include "kernels/screen/units/floating_point.cuh"
#include "kernels/screen/units/integer.cuh"
#include "kernels/screen/units/mma_sync.cuh"
#include "kernels/screen/units/warp.cuh"
#include "kernels/screen/units/wgmma.cuh"

namespace fleetpeak::kernels::screen {

/// `Results` is as for a Lane.
template <class Results>
using UnitsFrom60 =
    UnitList<Fp64Unit, Fp32Unit, Fp16Unit, IntegerUnit, Dp4aUnit, LogicUnit, ShiftUnit, CompareUnit,
             ExponentialUnit, ReciprocalUnit, SineUnit, ConvertUnit, ShuffleUnit, VoteUnit, RegistersUnit,
             SharedMemoryUnit, L1CacheUnit, ConstantCacheUnit<Results>, AtomicsUnit>;

using UnitsFrom75 = UnitList<UniformUnit, MatrixLoadUnit>;

using UnitsFrom80 = UnitList<Bf16Unit, ReduceUnit, AsyncCopyUnit, MmaSyncUnit>;

using UnitsFrom89 = UnitList<ConvertFp8Unit>;

using UnitsFrom90 = UnitList<MatrixStoreUnit, BulkCopyUnit, ClusterMemoryUnit>;

using UnitsOf90Alone =
    UnitList<TensorFp64Unit, TensorTf32Unit, TensorFp16Unit, TensorAcc16Unit, TensorBf16Unit, TensorFp8Unit,
             TensorInt8Unit, TensorTf32SparseUnit, TensorFp16SparseUnit, TensorAcc16SparseUnit,
             TensorBf16SparseUnit, TensorFp8SparseUnit, TensorInt8SparseUnit>;

}  // namespace fleetpeak::kernels::screen
