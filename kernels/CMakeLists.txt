# The references, checks and statistics need no CUDA, so every build has them and tests them.
add_library(
  fleetpeak_kernels STATIC
  catalog/catalog.cpp
  gemm/gemm_problem.cpp
  harness/pacing.cpp
  harness/pipe_tally.cpp
  integer/integer_workload.cpp
  links/collective_timing.cpp
  links/nccl.cpp
  memory/march_tally.cpp
  memory/memory_budget.cpp
  memory/pass_tally.cpp
  pipes/scalar_workload.cpp
  pipes/tensor_workload.cpp
  roofline/intensity_workload.cpp
  screen/screen_plan.cpp
  screen/screen_tally.cpp
  screen/unit_names.cpp
  soak/soak_plan.cpp
  soak/soak_tally.cpp)
fleetpeak_target(fleetpeak_kernels)
target_link_libraries(fleetpeak_kernels PUBLIC fleetpeak_catalog PRIVATE ${CMAKE_DL_LIBS})

if(NOT FLEETPEAK_HAS_KERNELS)
  target_sources(fleetpeak_kernels PRIVATE without_cuda.cpp)
  return()
endif()

target_sources(
  fleetpeak_kernels
  PRIVATE device.cpp
          gemm/checked_product.cpp
          gemm/cublaslt.cpp
          gemm/gemm.cpp
          harness/buffers.cpp
          harness/pipe_harness.cpp
          integer/measure.cpp
          links/communicator.cpp
          links/peer_copy.cpp
          memory/memory_harness.cpp
          memory/memory_pattern.cpp
          pipes/all_pipes.cpp
          roofline/intensity.cpp
          runtime/list_devices.cpp
          runtime/runtime.cpp
          screen/built_units.cpp
          screen/launcher.cpp
          screen/screen.cpp
          screen/tensor_map.cpp
          soak/library_load.cpp
          soak/memory_traffic.cpp
          soak/pipe_load.cpp
          soak/soak.cpp)
target_compile_definitions(fleetpeak_kernels PUBLIC FLEETPEAK_HAS_KERNELS)
# The static runtime opens the driver on first use, so the program starts where there is none.
target_link_libraries(fleetpeak_kernels PRIVATE CUDA::cudart_static)
# CMake 3.22 knows neither C++20 for nvcc nor targets such as 90a.
set_target_properties(fleetpeak_kernels PROPERTIES CUDA_STANDARD 17 CUDA_ARCHITECTURES OFF)
set(cuda_warnings -Xcompiler=-Wall,-Wextra -Wno-deprecated-gpu-targets)
if(FLEETPEAK_WERROR)
  list(APPEND cuda_warnings --Werror=all-warnings -Xcompiler=-Werror)
endif()
target_compile_options(fleetpeak_kernels PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${cuda_warnings};-Xfatbin=-compress-all>")

# Takes from a list of targets those that this toolkit does not know.
function(fleetpeak_keep_known_targets targets)
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
    list(FILTER ${targets} EXCLUDE REGEX "^(6.|70)$")
  elseif(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
    list(FILTER ${targets} EXCLUDE REGEX "^110")
  else()
    list(FILTER ${targets} EXCLUDE REGEX "^1")
  endif()
  # Before there were families, such code was for one chip.
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12.9)
    list(FILTER ${targets} EXCLUDE REGEX "^(103|121)")
    list(TRANSFORM ${targets} REPLACE "f$" "a")
  endif()
  set(${targets} ${${targets}} PARENT_SCOPE)
endfunction()

# fleetpeak_kernel_sources(SOURCES ... SASS <targets> [PTX <targets>]): kernels, and the chips they are built for.
function(fleetpeak_kernel_sources)
  cmake_parse_arguments(kernel "" "" "SOURCES;SASS;PTX" ${ARGN})
  fleetpeak_keep_known_targets(kernel_SASS)
  list(TRANSFORM kernel_SASS REPLACE ".+" "-gencode=arch=compute_\\0,code=sm_\\0")
  list(TRANSFORM kernel_PTX REPLACE ".+" "-gencode=arch=compute_\\0,code=compute_\\0")
  set_property(SOURCE ${kernel_SOURCES} PROPERTY COMPILE_OPTIONS ${kernel_SASS} ${kernel_PTX})
  target_sources(fleetpeak_kernels PRIVATE ${kernel_SOURCES})
endfunction()

# Machine code runs on the later chips of its major version, but 8.6 needs its own for its second FP32 pipe. The
# rest compile the PTX, which needs 8.0 for BF16.
set(portable 60 61 70 75 80 86 90 100 110 120)
fleetpeak_kernel_sources(SOURCES harness/streaming.cu integer/integer.cu links/payload.cu memory/passes.cu
                                 pipes/scalar.cu roofline/intensity_kernel.cu SASS ${portable} PTX 80)
# The PTX of these three lets the tests check their answers on a later chip.
fleetpeak_kernel_sources(SOURCES pipes/sm70_mma.cu SASS 70 PTX 75)
fleetpeak_kernel_sources(SOURCES pipes/sm75_mma.cu SASS 75 PTX 75)
fleetpeak_kernel_sources(SOURCES pipes/sm80_mma_int4.cu SASS 80 86 89 PTX 80)
fleetpeak_kernel_sources(SOURCES pipes/sm80_mma.cu SASS 80 86 89 90 100 120 PTX 80)
fleetpeak_kernel_sources(SOURCES pipes/sm90_mma.cu SASS 90)
fleetpeak_kernel_sources(SOURCES pipes/sm90_wgmma.cu SASS 90a)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.4)
  target_compile_definitions(fleetpeak_kernels PUBLIC FLEETPEAK_HAS_FP8_MMA)
  fleetpeak_kernel_sources(SOURCES pipes/sm89_mma.cu SASS 89 120 PTX 89)
  fleetpeak_kernel_sources(SOURCES pipes/sm90_mma_fp8.cu SASS 90 100 PTX 90)
endif()
if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
  target_compile_definitions(fleetpeak_kernels PUBLIC FLEETPEAK_HAS_BLACKWELL)
  fleetpeak_kernel_sources(SOURCES pipes/sm100_tcgen05.cu SASS 100f 110f)
  fleetpeak_kernel_sources(SOURCES pipes/sm100_tcgen05_int8.cu SASS 100a 110a)
  fleetpeak_kernel_sources(SOURCES pipes/sm100_tcgen05_sparse_fp4.cu SASS 100a 103a 110a)
  fleetpeak_kernel_sources(SOURCES pipes/sm120_mma.cu SASS 120f)
  fleetpeak_kernel_sources(SOURCES pipes/sm120_mma_sparse.cu SASS 120a 121a)
endif()
if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.9)
  target_compile_definitions(fleetpeak_kernels PUBLIC FLEETPEAK_HAS_BLACKWELL_ULTRA)
  fleetpeak_kernel_sources(SOURCES pipes/sm103_tcgen05.cu SASS 103a)
endif()

# The units of `screen`. A future chip compiles their PTX.
fleetpeak_kernel_sources(SOURCES screen/units/sm60.cu SASS 60 61 70 75 80 90 100f 110f 120 PTX 90)
fleetpeak_kernel_sources(SOURCES screen/units/sm75.cu SASS 75 80 90 100f 110f 120 PTX 90)
fleetpeak_kernel_sources(SOURCES screen/units/sm80.cu SASS 80 90 100f 110f 120 PTX 90)
fleetpeak_kernel_sources(SOURCES screen/units/sm90.cu SASS 90 100f 110f 120 PTX 90)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.4)
  target_compile_definitions(fleetpeak_kernels PUBLIC FLEETPEAK_HAS_SPARSE_WGMMA)
  fleetpeak_kernel_sources(SOURCES screen/units/sm89.cu SASS 89 90 100f 110f 120f PTX 90)
  fleetpeak_kernel_sources(SOURCES screen/units/sm90a.cu SASS 90a)
else()
  fleetpeak_kernel_sources(SOURCES screen/units/sm89.cu SASS 90 PTX 90)
endif()
# A test build has its own list of units, so the linker must be able to leave this one out.
set_property(SOURCE screen/built_units.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
