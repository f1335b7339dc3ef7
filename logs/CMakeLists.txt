add_library(fleetpeak_logs STATIC bus_id.cpp device_lines.cpp digest.cpp line.cpp nvidia_lines.cpp pieces.cpp)
fleetpeak_target(fleetpeak_logs)
target_link_libraries(fleetpeak_logs PUBLIC fleetpeak_common fleetpeak_proto PkgConfig::re2
                      PRIVATE nlohmann_json::nlohmann_json)
