#include "coordinator/rpc/listener.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include "common/input.h"
#include "proto/messages.h"

namespace fleetpeak::coordinator {
namespace {

constexpr int max_streams_per_connection = 8;
constexpr int keepalive_ms = 60'000;
constexpr int handshake_ms = 20'000;

std::shared_ptr<grpc::ServerCredentials> server_credentials(const Access& access) {
  if (access.certificate_path.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options(access.authority_path.empty()
                                                ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                                                : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_key_cert_pairs.push_back({read_text(access.key_path), read_text(access.certificate_path)});
  if (!access.authority_path.empty()) options.pem_root_certs = read_text(access.authority_path);
  return grpc::SslServerCredentials(options);
}

}  // namespace

Listener::Listener(grpc::Service& service, const Address& address, const Access& access) {
  // Each client takes a file descriptor, and the usual allowance is 1,024.
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);

  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  builder.AddListeningPort(address.text(), server_credentials(access), &port_);
  // Otherwise two coordinators on one host can have the same port, and each other's calls.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, max_streams_per_connection);
  // These two drop a client that has stalled or vanished, and free what it held.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, keepalive_ms);
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, handshake_ms);
  builder.SetMaxReceiveMessageSize(max_message_bytes);
  builder.RegisterService(&service);
  server_ = builder.BuildAndStart();
  if (!server_) {
    throw InputError(fmt::format(
        "cannot listen on {}: the port is taken or the address is not this host's{}", address.text(),
        access.certificate_path.empty() ? "" : ", or the certificate and its key do not fit"));
  }
}

// An answer that is on its way may be the one that tells a rank that the run is over.
Listener::~Listener() {
  server_->Shutdown(std::chrono::system_clock::now() + std::chrono::milliseconds(500));
}

void Listener::set_healthy(bool healthy) { server_->GetHealthCheckService()->SetServingStatus(healthy); }

std::string_view authorization_of(const grpc::ServerContext& context) {
  const auto given = context.client_metadata().find("authorization");
  return given == context.client_metadata().end()
             ? ""
             : std::string_view(given->second.data(), given->second.size());
}

grpc::Status answer(const grpc::ServerContext& context, const Access& access,
                    const std::function<void()>& body) {
  if (const std::string_view given = authorization_of(context); !access.admits(given))
    return {grpc::UNAUTHENTICATED, given.empty() ? "it needs a token" : "the token is wrong"};
  constexpr std::size_t longest_cause = 1000;
  try {
    body();
    return grpc::Status::OK;
  } catch (const InputError& error) {
    return {grpc::INVALID_ARGUMENT, std::string(error.what()).substr(0, longest_cause)};
  } catch (const std::exception& error) {
    spdlog::error("{}", error.what());
    return {grpc::UNAVAILABLE, error.what()};
  }
}

}  // namespace fleetpeak::coordinator
