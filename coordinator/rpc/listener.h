#pragma once

#include <grpcpp/server.h>
#include <grpcpp/server_context.h>

#include <functional>
#include <memory>

#include "coordinator/rpc/access.h"

namespace fleetpeak::coordinator {

/// Serves one gRPC service, with health checking and reflection, until it is destroyed.
class Listener {
 public:
  /// Throws InputError if it cannot listen there.
  Listener(grpc::Service& service, const Address& address, const Access& access);
  ~Listener();
  int port() const { return port_; }
  void set_healthy(bool healthy);

 private:
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

/// Empty where the call has none.
std::string_view authorization_of(const grpc::ServerContext& context);

/// Runs a call's body if the caller has the token, and turns what it throws into the call's status.
grpc::Status answer(const grpc::ServerContext& context, const Access& access,
                    const std::function<void()>& body);

}  // namespace fleetpeak::coordinator
