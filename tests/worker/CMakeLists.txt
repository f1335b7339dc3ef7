add_library(fake_nvml SHARED fake_nvml.cpp)
fleetpeak_target(fake_nvml)
set_target_properties(fake_nvml PROPERTIES OUTPUT_NAME nvidia-ml SUFFIX .so.1)

fleetpeak_test(parts_test SOURCES fleet_test.cpp host_path_test.cpp inventory_test.cpp nvml_test.cpp ports_test.cpp
                                  supervisor_test.cpp sysfs_test.cpp
                                  simulator_test.cpp
               LIBRARIES fleetpeak_worker fleetpeak_sandbox)
add_dependencies(parts_test fake_nvml)
target_compile_definitions(parts_test PRIVATE FLEETPEAK_FAKE_NVML="${CMAKE_CURRENT_BINARY_DIR}")
find_path(NVML_INCLUDE_DIR nvml.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
if(NVML_INCLUDE_DIR)
  file(STRINGS ${NVML_INCLUDE_DIR}/nvml.h newest_call REGEX nvmlDeviceGetUnrepairableMemoryFlag_v1)
endif()
if(newest_call)
  target_include_directories(parts_test SYSTEM PRIVATE ${NVML_INCLUDE_DIR})
  target_compile_definitions(parts_test PRIVATE FLEETPEAK_HAS_NVML_HEADER)
endif()
