#include "tools/meter.hpp"

#include "collector/clock.hpp"
#include "collector/trace/shelter.hpp"

namespace chanwatch {

void Meter::read() {
  Clocks clocks = process_.clocks();
  clocks.target_cpu = std::max(clocks.target_cpu, last_.clocks.target_cpu);  // Its clock goes when it does.
  last_ = {clocks, in_seconds(read_clock(CLOCK_PROCESS_CPUTIME_ID) + sheltered_cpu_time())};
  if (tracer_ != nullptr) {
    last_.governing = in_seconds(tracer_->governing_time());
    last_.hits = tracer_->hits();
  }
}

std::optional<Request> Meter::afford(Request request) {
  read();
  pacer_.set_routine(request.routine);
  pacer_.advance(last_.clocks, last_.own_cpu - last_.governing);
  // A pause confirms what looks have just seen, so it is paid for afterwards.
  if (request.pause) {
    return request;
  }
  if (request.depth == Depth::Heap && pacer_.may_walk()) {
    return request;
  }
  request.depth = Depth::Goroutines;
  return pacer_.may_look(request.urgent) ? std::optional(request) : std::nullopt;
}

void Meter::looked(Depth depth) {
  read();
  pacer_.looked(depth, last_.clocks, last_.own_cpu - last_.governing);
  if (!started_ && pacer_.started()) {
    started_ = last_;
  }
}

std::optional<Cost> Meter::cost() {
  if (!started_) {
    return std::nullopt;
  }
  const Reading first = *started_;
  read();
  const std::uint64_t hits = last_.hits - first.hits;
  return Cost{.probe_hits = hits,
              .probe_seconds = static_cast<double>(hits) * Budget::hit_seconds,
              .own_seconds = last_.own_cpu - first.own_cpu,
              .target_seconds = last_.clocks.target_cpu - first.clocks.target_cpu,
              .seconds = last_.clocks.now - first.clocks.now};
}

}  // namespace chanwatch
