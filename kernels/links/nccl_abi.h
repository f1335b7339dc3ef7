// The part of nccl.h that is used, which has not changed since NCCL 2.7. Declared here so that the build
// needs no NCCL.
#pragma once

#include <array>
#include <cstddef>

#include "common/symbol.h"

// What a cudaStream_t points to.
struct CUstream_st;

namespace fleetpeak::kernels::nccl {

enum Status : int { success = 0, invalid_argument = 4, invalid_usage = 5, in_progress = 7 };
enum DataType : int { float32 = 7, float64 = 8 };
enum Reduction : int { sum = 0, max = 2 };

struct Address {
  std::array<char, 128> bytes;
};
struct Group;

// clang-format off
#define FLEETPEAK_NCCL_FUNCTIONS(X) \
  X(ncclGetVersion, Status(int*)) \
  X(ncclGetUniqueId, Status(Address*)) \
  X(ncclGetErrorString, const char*(Status)) \
  X(ncclCommInitRank, Status(Group**, int, Address, int)) \
  X(ncclCommDestroy, Status(Group*)) \
  X(ncclCommGetAsyncError, Status(Group*, Status*)) \
  X(ncclGroupStart, Status()) \
  X(ncclGroupEnd, Status()) \
  X(ncclAllReduce, Status(const void*, void*, std::size_t, DataType, Reduction, Group*, CUstream_st*)) \
  X(ncclReduceScatter, Status(const void*, void*, std::size_t, DataType, Reduction, Group*, CUstream_st*)) \
  X(ncclAllGather, Status(const void*, void*, std::size_t, DataType, Group*, CUstream_st*)) \
  X(ncclBroadcast, Status(const void*, void*, std::size_t, DataType, int, Group*, CUstream_st*)) \
  X(ncclSend, Status(const void*, std::size_t, DataType, int, Group*, CUstream_st*)) \
  X(ncclRecv, Status(void*, std::size_t, DataType, int, Group*, CUstream_st*))
// clang-format on
FLEETPEAK_NCCL_FUNCTIONS(FLEETPEAK_DECLARE_SYMBOL)

}  // namespace fleetpeak::kernels::nccl
