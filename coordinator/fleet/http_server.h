#pragma once

#include <memory>

#include "coordinator/fleet/actions.h"
#include "coordinator/rpc/access.h"

namespace fleetpeak::coordinator {

/// The read-only side: the pages, /metrics, /fleet.json and /healthz, under the same token and TLS as gRPC.
class HttpServer {
 public:
  /// Throws InputError if it cannot listen there.
  HttpServer(FleetCoordinator& fleet, const Actions& actions, const Address& address, const Access& access);
  ~HttpServer();
  int port() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fleetpeak::coordinator
