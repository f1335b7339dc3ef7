fleetpeak_test(
  program_test
  SOURCES breakage_test.cpp fleet_view_test.cpp gpu_test.cpp history_test.cpp judge_file_test.cpp network_test.cpp
          p2p_test.cpp run_test.cpp soak_rules_test.cpp suggest_test.cpp suites_test.cpp verdicts_test.cpp
  LIBRARIES fleetpeak_sandbox fleetpeak::peaks fleetpeak_kernels)
