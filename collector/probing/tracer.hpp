#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "collector/budget/budget.hpp"
#include "collector/probing/event.hpp"
#include "report/finding.hpp"

namespace chanwatch {

class GoBinary;
class Process;
struct RoleFunction;

// Probes one process's channel operations. The kernel removes the probes if we die.
// Events reach pop_events within about 10 ms, or 100 under a budget, and faults at once. For one thread at a time.
class Tracer {
 public:
  struct Plan;  // Where the probes go in a binary.
  struct Options {
    std::size_t ring_bytes = std::size_t{8} << 20;  // Rounded up to a power of two, and to a page.
    std::uint32_t drop_one_in = 0;                  // Loses events on purpose, never faults. 0 loses none.
    bool multi_link = true;                         // False attaches probes one by one, as on kernels before 6.10.
    Budget budget{};
    bool one_of_many = false;          // One of many: its other buffers are small, and it wakes less often.
    std::shared_ptr<const Plan> plan;  // Unless it is given, it is worked out.
  };

  static std::shared_ptr<const Plan> plan(const GoBinary& binary, bool with_call_sites = true);  // Throws Error.
  static std::shared_ptr<const Plan> plan_with_protocol(const GoBinary& binary, bool with_call_sites,
                                                        std::span<const RoleFunction> roles);
  static std::size_t buffer_bytes(const Options& options);

  // Throws Error, with a remedy, if the host or the binary does not allow probes.
  Tracer(const Process& process, const Options& options);
  ~Tracer();

  // Neither waits. A goroutine's events come in its own order, and those before a fault are queued before it is.
  std::size_t pop_events(std::span<Event> events);
  std::optional<Fault> pop_fault();

  std::uint64_t lost() const;
  std::uint64_t lost_faults() const;

  std::uint64_t hits() const;

  // These matter only under a budget.
  std::optional<Tracing> tracing() const;
  std::uint64_t throttling_time() const;  // The CPU time that went into adding and removing probes.
  void shed_all();                        // For when we will not be running to shed them later.

  // Removes the probes. What they wrote can still be popped; when both pops then give nothing, nothing is left.
  void finish();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace chanwatch
