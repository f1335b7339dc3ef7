pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
find_package(OpenSSL REQUIRED)

coordinator_part(
  standing
  SOURCES actions.cpp command.cpp fleet_server.cpp http_server.cpp http_transport.cpp keeper.cpp limits.cpp
          queries.cpp remote.cpp upstream.cpp
  LIBRARIES fleetpeak_service fleetpeak_html PkgConfig::httplib OpenSSL::SSL)
