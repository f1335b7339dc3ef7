fleetpeak_test(
  inspect_test
  SOURCES collective_test.cpp crew_test.cpp fabric_defects_test.cpp fabric_verdicts_test.cpp nccl_abi_test.cpp
          nccl_log_test.cpp nccl_tests_test.cpp places_test.cpp rails_test.cpp
  LIBRARIES fleetpeak_kernels)
