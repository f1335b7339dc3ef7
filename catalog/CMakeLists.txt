add_library(fleetpeak_catalog STATIC tests.cpp)
fleetpeak_target(fleetpeak_catalog)
target_link_libraries(fleetpeak_catalog PUBLIC fleetpeak_common fleetpeak::peaks)
