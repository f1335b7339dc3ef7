#include "coordinator/fleet/http_server.h"

#include <openssl/evp.h>

#include <charconv>
#include <sstream>

#include "common/input.h"
#include "coordinator/fleet/http_transport.h"
#include "coordinator/html/document.h"
#include "coordinator/report/json.h"
#include "coordinator/report/prometheus.h"
#include "coordinator/runs/queries.h"

namespace fleetpeak::coordinator {
namespace {

constexpr unsigned usual_runs_listed = 200;

// A browser cannot be made to send a bearer token, but it asks for a password. The user name may be any.
std::string authorization_of(const httplib::Request& request) {
  constexpr std::string_view basic = "Basic ";
  std::string header = request.get_header_value("Authorization");
  if (!header.starts_with(basic)) return header;
  const std::vector<unsigned char> encoded(header.begin() + basic.size(), header.end());
  std::vector<unsigned char> decoded(encoded.size() + 1);
  if (EVP_DecodeBlock(decoded.data(), encoded.data(), static_cast<int>(encoded.size())) < 0) return {};
  // The padding comes out as zeros.
  const std::string credentials(decoded.begin(), std::ranges::find(decoded, 0));
  const std::size_t colon = credentials.find(':');
  return colon == std::string::npos ? "" : "Bearer " + credentials.substr(colon + 1);
}

using Writer = std::function<void(const httplib::Request&, std::ostream&)>;

/// One answer is built under `building` at a time, which bounds the memory that many askers can take.
httplib::Server::Handler answer_with(std::mutex& building, const char* type, const Writer& write) {
  return [&building, type, write](const httplib::Request& request, httplib::Response& response) {
    const std::lock_guard lock(building);
    std::ostringstream text;
    try {
      write(request, text);
    } catch (const InputError&) {
      response.status = 404;
      response.set_content("There is no such run; /runs lists them.\n", "text/plain");
      return;
    }
    send_body(request, response, std::move(text).str(), type);
  };
}

void add_pages(httplib::Server& server, std::mutex& building, FleetCoordinator& fleet) {
  const auto page = [&](const char* path, const Writer& write) {
    server.Get(path, answer_with(building, "text/html; charset=utf-8", write));
  };
  const html::HistorySource history = [&fleet](const pb::HistoryRequest& asked) {
    return fleet.history(asked);
  };
  page("/", [&fleet, history](const httplib::Request& request, std::ostream& out) {
    const auto simulated = request.has_param("simulated") ? std::optional(true) : std::nullopt;
    html::write_report(out, fleet.fleet_view(simulated), history, "./");
  });
  page("/runs", [&fleet](const httplib::Request& request, std::ostream& out) {
    const std::string typed = request.get_param_value("last");
    unsigned last = usual_runs_listed;
    std::from_chars(typed.data(), typed.data() + typed.size(), last);
    pb::HistoryRequest asked;
    asked.set_last(last);
    const pb::History runs = fleet.history(asked);
    html::write_run_list(out, runs, last < most_runs_listed && std::cmp_equal(runs.runs_size(), last));
  });
  page("/runs/(.+)", [&fleet, history](const httplib::Request& request, std::ostream& out) {
    html::write_report(out, fleet.stored_report(request.matches[1]), history, "../");
  });
}

}  // namespace

struct HttpServer::State {
  explicit State(const Access& access) : server(access) {}

  /// Apart, so that a large page never makes a scrape late.
  std::mutex building_data, building_page;
  HttpTransport server;
  int port = 0;
};

HttpServer::HttpServer(FleetCoordinator& fleet, const Actions& actions, const Address& address,
                       const Access& access)
    : state_(std::make_unique<State>(access)) {
  HttpTransport& server = state_->server;
  server.set_default_headers(
      {{"X-Content-Type-Options", "nosniff"}, {"X-Frame-Options", "DENY"}, {"Cache-Control", "no-store"}});
  server.set_pre_routing_handler([access](const httplib::Request& request, httplib::Response& response) {
    if (request.method != "GET" && request.method != "HEAD") {
      response.status = 405;
    } else if (request.path != "/healthz" && !access.admits(authorization_of(request))) {
      response.status = 401;
      response.set_header("WWW-Authenticate", "Bearer");
      response.set_header("WWW-Authenticate", R"(Basic realm="fleetpeak", charset="UTF-8")");
      response.set_content("Give the coordinator's token, as a bearer token or as the password.\n",
                           "text/plain");
    } else {
      return httplib::Server::HandlerResponse::Unhandled;
    }
    return httplib::Server::HandlerResponse::Handled;
  });

  server.Get("/healthz", [](const httplib::Request& request, httplib::Response& response) {
    send_body(request, response, "ok\n", "text/plain");
  });
  const Writer view = [&fleet](const httplib::Request& /*request*/, std::ostream& out) {
    write_json(out, fleet.fleet_view());
  };
  const Writer metrics = [&fleet, &actions](const httplib::Request& /*request*/, std::ostream& out) {
    const pb::Report real = fleet.fleet_view(false);
    const pb::Report simulated = fleet.fleet_view(true);
    write_prometheus(out, {&real, &simulated}, actions.halted());
  };
  server.Get("/fleet.json", answer_with(state_->building_data, "application/json", view));
  server.Get("/metrics",
             answer_with(state_->building_data, "text/plain; version=0.0.4; charset=utf-8", metrics));
  add_pages(server, state_->building_page, fleet);
  state_->port = server.start(address);
}

HttpServer::~HttpServer() = default;

int HttpServer::port() const { return state_->port; }

}  // namespace fleetpeak::coordinator
