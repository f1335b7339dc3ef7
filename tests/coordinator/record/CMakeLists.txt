fleetpeak_test(record_test SOURCES defects_test.cpp model_fleet.cpp property_test.cpp LIBRARIES fleetpeak_record)
