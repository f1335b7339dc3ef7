fleetpeak_test(
  judge_test
  SOURCES coverage_test.cpp gpu_link_test.cpp history_test.cpp integrity_test.cpp network_test.cpp
          node_result_test.cpp node_test.cpp properties_test.cpp readings_test.cpp setting_test.cpp soak_test.cpp
          speed_test.cpp
  LIBRARIES fleetpeak_judge)
