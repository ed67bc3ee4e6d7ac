#pragma once

#include <memory>

#include "report/metrics.hpp"

namespace chanwatch {

// Serves /metrics and /healthz on threads of its own.
class MetricsServer {
 public:
  explicit MetricsServer(const std::string& address);  // HOST:PORT, or a port on loopback. Throws Error.
  ~MetricsServer();

  Metrics& metrics();
  void beat();  // It is healthy for a minute after each.

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace chanwatch
