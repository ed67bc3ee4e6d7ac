#include "session/live/meter.hpp"

#include "base/clock.hpp"
#include "collector/probing/helper_process.hpp"

namespace chanwatch {
namespace {

double process_seconds() { return in_seconds(read_clock(CLOCK_PROCESS_CPUTIME_ID) + helper_cpu_time()); }
double thread_seconds() { return in_seconds(read_clock(CLOCK_THREAD_CPUTIME_ID)); }

}  // namespace

Meter::Meter(const Process& process, Budget budget, SharedBudget* shared_budget)
    : process_(process), budget_(budget), shared_budget_(shared_budget), pacer_(budget), first_(process.clocks()) {}

void Meter::read() {
  Clocks clocks = process_.clocks();
  clocks.target_cpu = std::max(clocks.target_cpu, last_.clocks.target_cpu);  // Its clock goes when it does.
  if (started_ && budget_.limited()) {
    allowed_ += budget_.earned(last_.clocks, clocks) +
                (shared_budget_ == nullptr ? 0 : shared_budget_->common_share() * (clocks.now - last_.clocks.now));
  }
  last_ = {clocks, shared_budget_ == nullptr ? process_seconds() : thread_seconds() + helpers_};
  if (tracer_ != nullptr) {
    last_.throttling = in_seconds(tracer_->throttling_time());
    last_.hits = tracer_->hits();
    last_.own_cpu += shared_budget_ == nullptr ? 0 : last_.throttling;
  }
}

std::optional<Request> Meter::afford(Request request) {
  read();
  pacer_.set_routine(request.routine);
  pacer_.advance(last_.clocks, last_.paced_cpu() - borrowed_);
  examines_ = request.examines = request.examines && (request.pause || pacer_.may_examine(request.pressing));
  if (request.examines) {
    request.depth = Depth::Heap;
    borrowing_ = false;
    return request;
  }
  const bool walks = request.depth == Depth::Heap;
  // A pause confirms what looks have just seen, so it is paid for afterwards.
  const bool affordable = request.pause || (walks ? pacer_.may_walk() : pacer_.may_look(request.urgent));
  const bool has_something_to_prove =
      (request.pause && !request.for_recording) || request.urgent || (walks && !request.routine);
  borrowing_ = shared_budget_ != nullptr && has_something_to_prove && pacer_.started() &&
               last_.clocks.now >= may_borrow_at_ && shared_budget_->may_borrow(last_.clocks.now);
  if (affordable || borrowing_) {
    return request;
  }
  request.depth = Depth::Goroutines;
  if (pacer_.may_look(request.urgent)) {
    return request;
  }
  // A second look is paid for by the examinations that it saves.
  examines_ = monotonic_now() >= request.second_look && pacer_.may_examine(true);
  return examines_ ? std::optional(request) : std::nullopt;
}

void Meter::begin_look() { others_before_look_ = shared_budget_ == nullptr ? 0 : process_seconds() - thread_seconds(); }

void Meter::looked(Depth depth, bool had_helpers) {
  const double before = last_.paced_cpu();
  // Among many sessions, looks take turns, so the other threads' time in one is nearly all its helpers'.
  if (shared_budget_ != nullptr && had_helpers) {
    helpers_ += std::max(0.0, process_seconds() - thread_seconds() - others_before_look_);
  }
  read();
  if (const double cost = last_.paced_cpu() - before; borrowing_) {
    borrowed_ += cost;
    may_borrow_at_ = last_.clocks.now + shared_budget_->borrow(cost);
  } else if (shared_budget_ != nullptr && !pacer_.started()) {
    shared_budget_->admitted(cost);
  }
  pacer_.looked(depth, last_.clocks, last_.paced_cpu() - borrowed_, examines_);
  if (!started_ && pacer_.started()) {
    started_ = last_;
  }
}

std::optional<Cost> Meter::cost() {
  read();
  if (!started_) {
    return std::nullopt;
  }
  const Reading& first = *started_;
  const std::uint64_t hits = last_.hits - first.hits;
  return Cost{.probe_hits = hits,
              .probe_seconds = static_cast<double>(hits) * Budget::hit_seconds,
              .own_seconds = last_.own_cpu - first.own_cpu,
              .target_seconds = last_.clocks.target_cpu - first.clocks.target_cpu,
              .seconds = last_.clocks.now - first.clocks.now};
}

double Meter::target_seconds() const { return std::max(0.0, last_.clocks.target_cpu - first_.target_cpu); }

}  // namespace chanwatch
