fleetpeak_test(parts_test SOURCES tests_test.cpp LIBRARIES fleetpeak_worker)
