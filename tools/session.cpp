#include "tools/session.hpp"

#include <poll.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>

#include "collector/host.hpp"
#include "report/error.hpp"
#include "report/printable.hpp"
#include "tools/console.hpp"

namespace chanwatch {
namespace {

constexpr std::size_t batch_size = 4096;
constexpr int batches_between_looks = 64;
constexpr int looks_to_end_settling = 2;  // One may be torn.
constexpr std::uint64_t longest_rest = 10'000'000;

MonitorOptions with_timing(MonitorOptions mode, const WatchOptions& options) {
  mode.stall = options.stall.count();
  mode.pause_every = options.pause_every.count();
  return mode;
}

// No goroutine but the one that is ending the program can run, and no timer will change that.
bool is_at_rest(const Snapshot& snapshot) {
  const auto can_run = [](const Goroutine& goroutine) { return !goroutine.system && goroutine.wait == Wait::None; };
  return snapshot.defect.empty() && !snapshot.timers_pending &&
         std::ranges::count_if(snapshot.goroutines, can_run) <= 1;
}

}  // namespace

void require_probing() {
  for (const HostCheck& check : check_probing()) {
    if (!check.ok) {
      throw Error("cannot use probes: " + check.detail, check.remedy);
    }
  }
}

Session::Session(const Process& process, const WatchOptions& options, MonitorOptions mode, Output& output)
    : process_(process),
      options_(options),
      output_(output),
      inspector_(process),
      knowledge_(options, process.binary()),
      monitor_(knowledge_.subject, with_timing(mode, options)) {}

void Session::attach_probes() {
  tracer_ = std::make_unique<Tracer>(process_, Tracer::Options{options_.ring_bytes, options_.drop_one_in});
  batch_.resize(batch_size);
  complete_from_ = monotonic_now();
}

// Returns whether it got to the end of the queue.
bool Session::drain() {
  if (tracer_ == nullptr) {
    return true;
  }
  // A fault is explained by the events before it, which are queued by the time that it is.
  std::vector<cw_fault> faults;
  while (faults.size() < batch_size) {
    const std::optional<cw_fault> fault = tracer_->pop_fault();
    if (!fault) {
      break;
    }
    faults.push_back(*fault);
  }
  std::size_t count = batch_size;
  for (int round = 0; round < batches_between_looks && count == batch_size; ++round) {
    count = tracer_->pop_events(batch_);
    const auto end = std::remove_if(batch_.data(), batch_.data() + count, [&](const cw_event& event) {
      return event.time < complete_from_ || event.time > complete_until_;
    });
    monitor_.on_events({batch_.data(), end});
  }
  for (const cw_fault& fault : faults) {
    monitor_.on_fault(fault);
  }
  return count < batch_size && faults.size() < batch_size;
}

void Session::publish() {
  for (const Finding& finding : monitor_.take_findings()) {
    output_.write(finding);
  }
}

// Returns false if the process has become another program.
bool Session::look_if_due(Child* child) {
  const Request request = *monitor_.request();
  if (monotonic_now() < request.time) {
    return true;
  }
  const bool settling = child != nullptr && child->stage() == Stage::Settling;
  Snapshot snapshot = request.pause ? inspector_.stop_and_look(request.depth) : inspector_.look(request.depth);
  spdlog::debug("{} {} goroutines{} in {} us {}{}", request.pause ? "paused" : "looked at", snapshot.goroutines.size(),
                request.depth == Depth::Heap ? " and the heap" : "", (snapshot.finished - snapshot.started) / 1000,
                snapshot.defect, snapshot.reach_defect);
  if (process_.replaced()) {
    console::warning("the process has started another program with exec, which is not monitored");
    return false;
  }
  looks_at_rest_ = settling && is_at_rest(snapshot) ? looks_at_rest_ + 1 : 0;
  if (settling && looks_at_rest_ == looks_to_end_settling) {
    child->end_settling();
  }
  drain();
  // A dying process loses its memory page by page.
  if (!process_.exited()) {
    monitor_.on_snapshot(std::move(snapshot));
  }
  return true;
}

void Session::take_last_look(Child& child) {
  Snapshot snapshot = inspector_.stop_and_look(Depth::Heap);
  child.finish();
  took_last_look_ = true;
  if (const std::string& defect = snapshot.consistent ? snapshot.reach_defect : snapshot.defect; !defect.empty()) {
    console::warning("the last verdict, at exit, is incomplete: " + defect);
  }
  stop_tracing();
  monitor_.on_last_snapshot(std::move(snapshot), true);
}

bool Session::watch(Signals& signals, const OnSignal& on_signal, std::optional<std::uint64_t> deadline, Child* child) {
  output_.begin();
  for (bool going_on = true; going_on && !process_.exited() && (!deadline || monotonic_now() < *deadline);) {
    if (child != nullptr && child->stage() == Stage::AtExit) {
      take_last_look(*child);
      break;
    }
    const bool idle = drain();
    going_on = look_if_due(child) && monitor_.request().has_value();
    publish();
    const std::uint64_t now = monotonic_now();
    const std::uint64_t rest = going_on && idle ? std::max(monitor_.request()->time, now) - now : 0;
    const timespec timeout{0, static_cast<long>(std::min(rest, longest_rest))};
    std::array<pollfd, 3> sources{{{signals.descriptor(), POLLIN, 0},
                                   {process_.exit_descriptor(), POLLIN, 0},
                                   {child == nullptr ? -1 : child->held_descriptor(), POLLIN, 0}}};
    ppoll(sources.data(), sources.size(), &timeout, nullptr);
    while (const std::optional<signalfd_siginfo> signal = signals.next()) {
      going_on = on_signal(*signal) && going_on;
    }
  }
  return !monitor_.request();
}

void Session::stop_tracing() {
  if (tracer_ != nullptr && complete_until_ > monotonic_now()) {
    complete_until_ = monotonic_now();
    tracer_->finish();
  }
  while (!drain()) {
  }
}

Summary Session::conclude() {
  stop_tracing();
  monitor_.on_end();
  publish();
  Summary summary = monitor_.summary();
  if (tracer_ != nullptr) {
    summary.dropped = tracer_->lost();
    if (tracer_->lost_faults() > 0) {
      console::warning(counted(tracer_->lost_faults(), "channel fault") + " came too fast to be recorded");
    }
  }
  return summary;
}

}  // namespace chanwatch
