#pragma once

#include <memory>

#include "coordinator/fleet/fleet_coordinator.h"
#include "coordinator/rpc/access.h"

namespace fleetpeak::coordinator {

class Listener;

/// The fleet over gRPC.
class FleetServer {
 public:
  FleetServer(FleetCoordinator& fleet, const Address& address, const Access& access);
  ~FleetServer();
  int port() const;
  /// What gRPC's health check answers.
  void set_healthy(bool healthy);

 private:
  class Service;
  std::unique_ptr<Service> service_;
  std::unique_ptr<Listener> listener_;
};

}  // namespace fleetpeak::coordinator
