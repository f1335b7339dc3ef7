# The same stand-in twice: as today's driver, and as one that lacks the newer calls.
foreach(driver new old)
  add_library(${driver}_nvml SHARED recorded_nvml.cpp)
  fleetpeak_target(${driver}_nvml)
  target_link_libraries(${driver}_nvml PRIVATE pugixml::pugixml)
  set_target_properties(${driver}_nvml PROPERTIES OUTPUT_NAME nvidia-ml SUFFIX .so.1
                                                  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${driver})
endforeach()
target_compile_definitions(old_nvml PRIVATE OLD_DRIVER)

fleetpeak_test(
  inspect_test
  SOURCES evidence_test.cpp fleet_test.cpp kernel_log_test.cpp live_test.cpp parser_properties_test.cpp
          recordings_test.cpp rules_test.cpp sent_files_test.cpp site_checks_test.cpp sysfs_tree.cpp
          sysfs_trees_test.cpp
  LIBRARIES fleetpeak_worker fleetpeak_coordinator fleetpeak_sandbox pugixml::pugixml)
add_dependencies(inspect_test new_nvml old_nvml)
target_compile_definitions(inspect_test PRIVATE FLEETPEAK_STAND_INS="${CMAKE_CURRENT_BINARY_DIR}")
