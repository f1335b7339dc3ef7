#include "coordinator/fleet/fleet_server.h"

#include "coordinator/rpc/listener.h"
#include "proto/fleet.grpc.pb.h"

namespace fleetpeak::coordinator {
namespace {

// Outside every lock, so that a client that reads slowly holds up only itself.
void send_in_parts(pb::ReportPart whole, grpc::ServerWriter<pb::ReportPart>& writer) {
  google::protobuf::RepeatedPtrField<pb::Node> nodes;
  if (whole.has_report()) nodes.Swap(whole.mutable_report()->mutable_nodes());
  pb::ReportPart part = std::move(whole);
  std::size_t bytes = 0;
  for (pb::Node& node : nodes) {
    bytes += node.ByteSizeLong();
    *part.mutable_report()->add_nodes() = std::move(node);
    if (bytes < usual_message_bytes) continue;
    if (!writer.Write(std::exchange(part, {}))) return;
    bytes = 0;
  }
  writer.Write(part);
}

}  // namespace

class FleetServer::Service final : public pb::Fleet::Service {
 public:
  Service(FleetCoordinator& fleet, Access access) : fleet_(fleet), access_(std::move(access)) {}

  grpc::Status Deliver(grpc::ServerContext* context, const pb::Delivery* delivery,
                       pb::Receipt* /*receipt*/) override {
    // The request is gRPC's own object, made for this call alone, so its contents can be taken.
    return answer(*context, access_,
                  [&] { fleet_.deliver(std::move(*const_cast<pb::Delivery*>(delivery))); });
  }
  grpc::Status Judge(grpc::ServerContext* context, const pb::JudgeRequest* request,
                     grpc::ServerWriter<pb::ReportPart>* writer) override {
    return answer(*context, access_, [&] { send_in_parts(fleet_.judge_run(*request), *writer); });
  }
  grpc::Status GetReport(grpc::ServerContext* context, const pb::ReportRequest* request,
                         grpc::ServerWriter<pb::ReportPart>* writer) override {
    return answer(*context, access_, [&] {
      pb::ReportPart whole;
      *whole.mutable_report() =
          request->run().empty()
              ? fleet_.fleet_view(request->simulated() ? std::optional(true) : std::nullopt)
              : fleet_.stored_report(request->run());
      send_in_parts(std::move(whole), *writer);
    });
  }
  grpc::Status GetHistory(grpc::ServerContext* context, const pb::HistoryRequest* request,
                          pb::History* history) override {
    return answer(*context, access_, [&] { *history = fleet_.history(*request); });
  }
  grpc::Status Clear(grpc::ServerContext* context, const pb::ClearRequest* request,
                     pb::Cleared* cleared) override {
    return answer(*context, access_, [&] { *cleared = fleet_.clear(*request); });
  }

 private:
  FleetCoordinator& fleet_;
  Access access_;
};

FleetServer::FleetServer(FleetCoordinator& fleet, const Address& address, const Access& access)
    : service_(std::make_unique<Service>(fleet, access)),
      listener_(std::make_unique<Listener>(*service_, address, access)) {}

FleetServer::~FleetServer() = default;

int FleetServer::port() const { return listener_->port(); }

}  // namespace fleetpeak::coordinator
