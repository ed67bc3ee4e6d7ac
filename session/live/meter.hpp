#pragma once

#include "collector/budget/pacer.hpp"
#include "collector/probing/tracer.hpp"
#include "collector/process/process.hpp"
#include "monitor/monitor.hpp"
#include "session/watch/shared_budget.hpp"

namespace chanwatch {

// Reads what watching a process costs, and holds the monitor's requests to the budget.
class Meter {
 public:
  Meter(const Process& process, Budget budget,
        SharedBudget* shared_budget);  // Among many sessions, it is for one thread.

  void count_probes_of(const Tracer& tracer) { tracer_ = &tracer; }

  // What may be done now for this request: all of it, a shallower look, or nothing yet.
  std::optional<Request> afford(Request request);
  void begin_look();
  void looked(Depth depth, bool had_helpers);

  std::optional<Cost> cost();  // Nothing during start-up.
  // As of the last call of any of the above.
  double allowed_seconds() const { return allowed_; }
  double target_seconds() const;

 private:
  struct Reading {
    Clocks clocks;
    double own_cpu = 0;
    double throttling = 0;
    std::uint64_t hits = 0;

    double paced_cpu() const { return own_cpu - throttling; }
  };

  void read();

  const Process& process_;
  Budget budget_;
  SharedBudget* shared_budget_;
  const Tracer* tracer_ = nullptr;
  Pacer pacer_;
  Clocks first_;
  Reading last_;
  std::optional<Reading> started_;
  double allowed_ = 0;
  double helpers_ = 0;
  double others_before_look_ = 0;
  bool examines_ = false;   // The look that was last granted.
  bool borrowing_ = false;  // The shared reserve pays for this look.
  double borrowed_ = 0;
  double may_borrow_at_ = 0;
};

}  // namespace chanwatch
