#pragma once

#include "collector/budget/pacer.hpp"
#include "collector/process.hpp"
#include "collector/tracer.hpp"
#include "monitor/monitor.hpp"

namespace chanwatch {

// Reads what watching a process costs, and holds the monitor's requests to the budget.
class Meter {
 public:
  Meter(const Process& process, Budget budget) : process_(process), pacer_(budget) {}

  void count_probes_of(const Tracer& tracer) { tracer_ = &tracer; }

  // What may be done now for this request: all of it, a shallower look, or nothing yet.
  std::optional<Request> afford(Request request);
  void looked(Depth depth);

  std::optional<Cost> cost();  // Nothing during start-up.

 private:
  struct Reading {
    Clocks clocks;
    double own_cpu = 0;
    double governing = 0;
    std::uint64_t hits = 0;
  };

  void read();

  const Process& process_;
  const Tracer* tracer_ = nullptr;
  Pacer pacer_;
  Reading last_;
  std::optional<Reading> started_;
};

}  // namespace chanwatch
