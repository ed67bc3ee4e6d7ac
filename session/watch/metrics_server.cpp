#include "session/watch/metrics_server.hpp"

#include <absl/strings/numbers.h>
#include <fmt/core.h>
#include <httplib.h>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/quiet_thread.hpp"
#include "session/output/console.hpp"

namespace chanwatch {
namespace {

constexpr std::uint64_t longest_silence = 60'000'000'000;
constexpr std::size_t threads = 4;
constexpr std::time_t patience_seconds = 2;

// An empty host is every interface, as in Go.
std::pair<std::string, int> parse_address(const std::string& address) {
  const std::size_t colon = address.rfind(':');
  std::string host = colon == std::string::npos ? "127.0.0.1" : colon == 0 ? "0.0.0.0" : address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  }
  int port = 0;
  if (!absl::SimpleAtoi(address.substr(colon + 1), &port) || port < 0 || port > UINT16_MAX) {
    throw Error("--metrics " + address + " is not an address", "write HOST:PORT, or only the port for loopback");
  }
  return {host, port};
}

}  // namespace

struct MetricsServer::Parts {
  Metrics metrics;
  std::atomic<std::uint64_t> beaten = 0;
  httplib::Server server;
  std::atomic<bool> stopped = false;
  std::jthread thread;
};

MetricsServer::MetricsServer(const std::string& address) : parts_(std::make_unique<Parts>()) {
  auto [host, port] = parse_address(address);
  Parts& parts = *parts_;
  httplib::Server& server = parts.server;
  server.new_task_queue = [] { return new httplib::ThreadPool(threads); };
  // The library's own options would let a second chanwatch share the port.
  server.set_socket_options([](int socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
  server.set_keep_alive_max_count(1).set_keep_alive_timeout(patience_seconds).set_payload_max_length(0);
  server.set_read_timeout(patience_seconds).set_write_timeout(patience_seconds);
  server.Get("/metrics", [&parts](const httplib::Request&, httplib::Response& response) {
    response.set_content(parts.metrics.text(monotonic_now()), "text/plain; version=0.0.4; charset=utf-8");
  });
  server.Get("/healthz", [&parts](const httplib::Request&, httplib::Response& response) {
    const bool healthy = parts.beaten != 0 && monotonic_now() < parts.beaten + longest_silence;
    response.status = healthy ? 200 : 503;
    response.set_content(healthy ? "ok\n" : parts.beaten == 0 ? "starting\n" : "stalled\n", "text/plain");
  });
  errno = EADDRNOTAVAIL;  // For a host with no address.
  port = port == 0 ? server.bind_to_any_port(host) : server.bind_to_port(host, port) ? port : -1;
  if (port < 0) {
    throw system_error("cannot listen on " + address, "give --metrics a free port, on an address of this host");
  }
  parts.thread = start_quiet_thread([&parts] {
    parts.server.listen_after_bind();
    parts.stopped = true;
  });
  console::note(fmt::format("serving metrics on http://{}:{}/metrics",
                            host.find(':') == std::string::npos ? host : "[" + host + "]", port));
}

// A server that has yet to run does not hear that it is to stop.
MetricsServer::~MetricsServer() {
  while (!parts_->server.is_running() && !parts_->stopped) {
    std::this_thread::yield();
  }
  parts_->server.stop();
}

Metrics& MetricsServer::metrics() { return parts_->metrics; }

void MetricsServer::beat() { parts_->beaten = monotonic_now(); }

}  // namespace chanwatch
