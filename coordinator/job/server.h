#pragma once

#include <memory>
#include <string>

#include "coordinator/job/session.h"

namespace fleetpeak::coordinator {

class Listener;

/// Serves one session over gRPC, on a free port, to those who have its random token.
class JobServer {
 public:
  enum class Reach { loopback, all_interfaces };
  JobServer(Session& session, Reach reach);
  ~JobServer();

  int port() const;
  const std::string& token() const;

 private:
  class Service;
  std::unique_ptr<Service> service_;
  std::unique_ptr<Listener> listener_;
};

}  // namespace fleetpeak::coordinator
