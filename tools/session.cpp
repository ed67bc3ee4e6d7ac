#include "tools/session.hpp"

#include <malloc.h>
#include <poll.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <utility>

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
constexpr std::uint64_t longest_staleness = 1'000'000'000;
constexpr std::uint64_t thrifty_rest = 100'000'000;
constexpr std::uint64_t trim_period = 30'000'000'000;

MonitorOptions with_options(MonitorOptions mode, const WatchOptions& options) {
  mode.thrifty = options.budget.value_or(0) > 0;
  mode.stall = options.stall.count();
  mode.pause_every = options.pause_every.count();
  mode.witness = !options.record.empty();
  mode.narrate = !options.html.empty();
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
      mode_(with_options(mode, options)),
      monitor_(knowledge_.subject, mode_),
      opening_{.time = monotonic_now(), .wall_offset = wall_offset_at(monotonic_now())},
      recording_(options, process.binary(), knowledge_.subject, mode_, opening_),
      meter_(process, budget()) {
  set_limits(0);
}

void Session::set_limits(std::size_t reserved_memory) {
  inspector_.set_limits({static_cast<std::uint64_t>(options_.max_pause.count()), options_.max_memory,
                         reserved_memory + recording_.buffer_bytes()});
}

void Session::attach_probes() {
  const Tracer::Options options{
      .ring_bytes = options_.ring_bytes, .drop_one_in = options_.drop_one_in, .budget = budget()};
  set_limits(Tracer::buffer_bytes(options));
  tracer_ = std::make_unique<Tracer>(process_, options);
  meter_.count_probes_of(*tracer_);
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
    const std::span<const cw_event> events(batch_.data(), end);
    recording_.add_events(events);
    monitor_.on_events(events);
  }
  for (const cw_fault& fault : faults) {
    recording_.add(fault);
    monitor_.on_fault(fault);
  }
  return count < batch_size && faults.size() < batch_size;
}

void Session::publish() {
  bool wants_window = false;
  for (const Finding& finding : monitor_.take_findings()) {
    output_.write(finding);
    wants_window = recording_.is_reason_for_window(finding) || wants_window;
  }
  if (std::optional<Tracing> tracing = tracer_ == nullptr ? std::nullopt : tracer_->tracing();
      tracing && tracing != tracing_) {
    const TracingChange change{monotonic_now(), *tracing};
    output_.write(change.tracing, change.time);
    recording_.add(change);
    tracing_ = std::move(tracing);
  }
  if (wants_window) {
    recording_.write_window(closing());
  }
  recording_.tell_news();
}

void Session::take(Look look) {
  look.distrust = monitor_.distrust();
  last_was_consistent_ = look.snapshot.consistent;
  recording_.add(look);
  monitor_.on_look(std::move(look));
}

// Gives a later model something to prove from.
void Session::take_witness(Depth depth) {
  if (!recording_ || took_last_look_ || process_.exited() || process_.replaced()) {
    return;
  }
  Snapshot snapshot = inspector_.stop_and_look(depth);
  const std::string defect = snapshot.defect;
  drain();
  if (process_.exited()) {
    return;
  }
  take({std::move(snapshot), Look::Purpose::Witness, depth});
  if (!defect.empty() && depth == Depth::Heap) {
    take_witness(Depth::Goroutines);
  } else if (!defect.empty()) {
    console::warning("the recording does not end with a consistent look: " + defect);
  }
}

Closing Session::closing() { return {monotonic_now(), tracer_ == nullptr ? 0 : tracer_->lost(), "", meter_.cost()}; }

void Session::write_window() {
  take_witness(Depth::Goroutines);
  recording_.write_window(closing());
}

// Returns false if the process has become another program.
bool Session::look_if_due(Child* child) {
  const Request wanted = *monitor_.request();
  const std::optional<Request> granted = monotonic_now() < wanted.time ? std::nullopt : meter_.afford(wanted);
  if (!granted) {
    return true;
  }
  const Request request = *granted;
  const bool settling = child != nullptr && child->stage() == Stage::Settling;
  Snapshot snapshot = request.pause ? inspector_.stop_and_look(request.depth) : inspector_.look(request.depth);
  spdlog::debug("{} {} goroutines{} in {} us {}{}", request.pause ? "paused" : "looked at", snapshot.goroutines.size(),
                request.depth == Depth::Heap ? " and the heap" : "", (snapshot.finished - snapshot.started) / 1000,
                snapshot.defect, snapshot.reach_defect);
  if (process_.replaced()) {
    console::warning("the process has started another program with exec, which is not monitored");
    return false;
  }
  bool& warned = snapshot.defect.empty() ? warned_of_heap_ : warned_of_goroutines_;
  if (snapshot.over_limit && !request.pause && !std::exchange(warned, true)) {
    console::warning("deadlocks may be missed, as " + snapshot.defect + snapshot.reach_defect);
  }
  looks_at_rest_ = settling && is_at_rest(snapshot) ? looks_at_rest_ + 1 : 0;
  if (settling && looks_at_rest_ == looks_to_end_settling) {
    child->end_settling();
  }
  drain();
  // A dying process loses its memory page by page.
  if (!process_.exited()) {
    take(wanted.answered_by(std::move(snapshot)));
  }
  last_look_ = monotonic_now();
  trim_if_due();
  meter_.looked(request.depth);
  return true;
}

// The allocator keeps the holes that snapshots leave. A pause that is near would be longer without them.
void Session::trim_if_due() {
  const std::optional<Request>& next = monitor_.request();
  if (last_look_ >= last_trim_ + trim_period && next && !next->urgent && !next->pause) {
    ::malloc_trim(0);
    last_trim_ = last_look_;
  }
}

// Under a budget, a request that is overdue is one that cannot be afforded yet.
std::uint64_t Session::rest() const {
  const Request request = monitor_.request().value_or(Request{.pause = true});
  const std::uint64_t now = monotonic_now();
  const std::uint64_t until_due = std::max(request.time, now) - now;
  if (!budget().limited()) {
    return std::min(until_due, longest_rest);
  }
  return until_due == 0 && !request.pause ? thrifty_rest : std::min(until_due, thrifty_rest);
}

void Session::take_last_look(Child& child) {
  inspector_.lift_pause_limit();  // The program has ended, and serves nobody.
  Snapshot snapshot = inspector_.stop_and_look(Depth::Heap);
  child.finish();
  took_last_look_ = true;
  if (const std::string& defect = snapshot.consistent ? snapshot.reach_defect : snapshot.defect; !defect.empty()) {
    console::warning("the last verdict, at exit, is incomplete: " + defect);
  }
  stop_tracing();
  take({std::move(snapshot), Look::Purpose::Exit, Depth::Heap});
}

bool Session::watch(Signals& signals, const OnSignal& on_signal, std::optional<std::uint64_t> deadline, Child* child) {
  output_.begin(opening_.time, opening_.wall_offset);
  // While we are stopped, nobody would shed a probe that became hot.
  const auto shed_probes = [this] {
    if (tracer_ != nullptr) {
      tracer_->shed_all();
    }
  };
  for (bool going_on = true; going_on && !process_.exited() && (!deadline || monotonic_now() < *deadline);) {
    if (child != nullptr && child->stage() == Stage::AtExit) {
      take_last_look(*child);
      break;
    }
    const bool idle = drain();
    going_on = look_if_due(child) && monitor_.request().has_value();
    publish();
    const timespec timeout{0, static_cast<long>(going_on && idle ? rest() : 0)};
    std::array<pollfd, 3> sources{{{signals.descriptor(), POLLIN, 0},
                                   {process_.exit_descriptor(), POLLIN, 0},
                                   {child == nullptr ? -1 : child->held_descriptor(), POLLIN, 0}}};
    ppoll(sources.data(), sources.size(), &timeout, nullptr);
    while (const std::optional<signalfd_siginfo> signal = signals.next(shed_probes)) {
      if (signal->ssi_signo == window_signal && recording_.keeps_window()) {
        write_window();
      } else {
        going_on = on_signal(*signal) && going_on;
      }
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

Summary Session::conclude(const Ending& ending) {
  const std::optional<Cost> cost = meter_.cost();
  publish();
  stop_tracing();
  // The summary lists who waits, and under a budget the last look may be long past.
  if (budget().limited() && monotonic_now() > last_look_ + longest_staleness && !process_.exited()) {
    take({inspector_.look()});
  }
  if (!(mode_.one_verdict && last_was_consistent_) && (ending.abnormal || !recording_.keeps_window())) {
    take_witness(mode_.one_verdict ? Depth::Heap : Depth::Goroutines);
  }
  monitor_.on_end();
  publish();
  const Closing last{monotonic_now(), closing().dropped, ending.inconclusive, cost};
  if (ending.abnormal) {
    recording_.write_window(last);
  }
  if (!recording_.finish(last)) {
    output_.fail();
  }
  if (tracer_ != nullptr && tracer_->lost_faults() > 0) {
    console::warning(counted(tracer_->lost_faults(), "channel fault") + " came too fast to be recorded");
  }
  Summary summary = monitor_.summary();
  summary.cost = cost;
  summary.tracing = tracing_;
  summary.dropped = last.dropped;
  if (!ending.inconclusive.empty()) {
    summary.inconclusive = ending.inconclusive;
  }
  output_.write(summary, ending.lists_unproven);
  output_.write_documents(process_.binary().name(), knowledge_.subject, summary, last.time);
  return summary;
}

}  // namespace chanwatch
