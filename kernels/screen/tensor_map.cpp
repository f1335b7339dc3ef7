#include "kernels/screen/tensor_map.h"

#include <cuda.h>

#include <array>

#include "common/symbol.h"
#include "kernels/screen/unit.h"

namespace fleetpeak::kernels::screen {

DeviceMemory make_tensor_map(const Stream& stream, std::byte* scratch, std::size_t bytes) {
  // The runtime has no such function, and has loaded the driver's library by now.
  constexpr Symbol<decltype(cuTensorMapEncodeTiled)> symbol{"cuTensorMapEncodeTiled"};
  const auto encode = symbol.in(dlopen("libcuda.so.1", RTLD_LAZY));
  constexpr cuuint32_t row_words = map_row_bytes / sizeof(std::uint32_t);
  const std::array<cuuint64_t, 2> size{row_words, bytes / map_row_bytes};
  const cuuint64_t row_stride = map_row_bytes;
  const std::array<cuuint32_t, 2> box{row_words, map_box_rows};
  const std::array<cuuint32_t, 2> steps{1, 1};
  CUtensorMap map{};
  if (encode == nullptr ||
      encode(&map, CU_TENSOR_MAP_DATA_TYPE_UINT32, 2, scratch, size.data(), &row_stride, box.data(),
             steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
             CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) != CUDA_SUCCESS)
    check(cudaErrorCallRequiresNewerDriver, symbol.name);
  DeviceMemory memory = allocate_on_device(sizeof map);
  stream.copy(memory.get(), &map, sizeof map);
  stream.wait();
  return memory;
}

}  // namespace fleetpeak::kernels::screen
