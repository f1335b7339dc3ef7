#include "coordinator/job/server.h"

#include "coordinator/rpc/listener.h"
#include "proto/coordinator.grpc.pb.h"

namespace fleetpeak::coordinator {

class JobServer::Service final : public pb::Coordinator::Service {
 public:
  explicit Service(Session& session) : session_(session) {}

  grpc::Status GetPlan(grpc::ServerContext* context, const pb::GetPlanRequest* request,
                       pb::Plan* plan) override {
    return answer(*context, access, [&] { *plan = session_.plan(request->rank()); });
  }
  grpc::Status Submit(grpc::ServerContext* context, const pb::Update* update,
                      pb::Receipt* /*receipt*/) override {
    // The request is gRPC's own object, made for this call alone, so its contents can be taken.
    return answer(*context, access, [&] { session_.submit(std::move(*const_cast<pb::Update*>(update))); });
  }
  grpc::Status GetWork(grpc::ServerContext* context, const pb::GetWorkRequest* request,
                       pb::Work* work) override {
    return answer(*context, access, [&] { *work = session_.work(request->rank(), request->attempt()); });
  }
  grpc::Status GetRound(grpc::ServerContext* context, const pb::GetRoundRequest* request,
                        pb::Round* round) override {
    return answer(*context, access, [&] { *round = session_.round(request->rank(), request->number()); });
  }
  grpc::Status Introduce(grpc::ServerContext* context, const pb::Introductions* told,
                         pb::Introductions* known) override {
    return answer(*context, access, [&] { *known = session_.introduce(*told); });
  }

  const Access access{.token = random_hex(32)};

 private:
  Session& session_;
};

// gRPC takes :: to mean every IPv4 address as well, also where IPv6 is off.
JobServer::JobServer(Session& session, Reach reach)
    : service_(std::make_unique<Service>(session)),
      listener_(std::make_unique<Listener>(*service_, Address{reach == Reach::loopback ? "127.0.0.1" : "::"},
                                           service_->access)) {}

JobServer::~JobServer() = default;

int JobServer::port() const { return listener_->port(); }
const std::string& JobServer::token() const { return service_->access.token; }

}  // namespace fleetpeak::coordinator
