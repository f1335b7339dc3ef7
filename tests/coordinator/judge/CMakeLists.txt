fleetpeak_test(
  judge_test
  SOURCES cooling_test.cpp coverage_test.cpp gpu_link_test.cpp healthy_test.cpp history_test.cpp host_link_test.cpp
          integrity_test.cpp network_test.cpp node_result_test.cpp node_test.cpp power_test.cpp properties_test.cpp
          readings_test.cpp real_data_test.cpp screen_test.cpp setting_test.cpp soak_test.cpp sparse_test.cpp speed_test.cpp
          witness_test.cpp
  LIBRARIES fleetpeak_judge fleetpeak_import)
