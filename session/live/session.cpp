#include "session/live/session.hpp"

#include <poll.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.hpp"
#include "base/printable.hpp"
#include "collector/process/host.hpp"
#include "session/output/console.hpp"
#include "session/protocol_options.hpp"

namespace chanwatch {
namespace {

constexpr std::uint64_t longest_rest = 10'000'000;
constexpr std::uint64_t budgeted_rest = 100'000'000;
constexpr std::uint64_t shared_rest = 500'000'000;
constexpr std::size_t shared_ring = 256 << 10;
constexpr std::uint64_t stats_period = 500'000'000;

MonitorOptions with_options(MonitorOptions mode, const WatchOptions& options, const GoBinary& binary) {
  mode.monitored = protocol_to_monitor(options, binary);
  mode.budgeted = options.budget.value_or(0) > 0;
  mode.stall = options.stall.count();
  mode.pause_every = options.pause_every.count();
  mode.for_recording = !options.record.empty();
  mode.with_traces = !options.html.empty();
  return mode;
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
    : Session(process, options, std::move(mode), output, nullptr, nullptr) {
  output.set_origin({opening_.pid, process.binary().name(), opening_.container});
}

Session::Session(const Process& process, const WatchOptions& options, Output& output, const Program& program,
                 SharedBudget& shared_budget)
    : Session(process, options, {}, output, &program, &shared_budget) {}

Session::Session(const Process& process, const WatchOptions& options, MonitorOptions mode, Output& output,
                 const Program* program, SharedBudget* shared_budget)
    : process_(process),
      options_(options),
      output_(output),
      program_(program),
      shared_budget_(shared_budget),
      inspector_(process),
      mode_(with_options(std::move(mode), options, process.binary())),
      probes_(program != nullptr ? program->probes
              : mode_.monitored == nullptr
                  ? nullptr
                  : Tracer::plan_with_protocol(process.binary(), mode_.budgeted, role_functions(*mode_.monitored))),
      own_knowledge_(program == nullptr ? std::make_unique<Knowledge>(options, process.binary()) : nullptr),
      knowledge_(program == nullptr ? *own_knowledge_ : program->knowledge),
      monitor_(program == nullptr ? Monitor::index(knowledge_.subject) : program->indexes, mode_),
      opening_{.time = monotonic_now(),
               .wall_offset = wall_offset_at(monotonic_now()),
               .pid = process.pid(),
               .container = container_of(process.pid())},
      recording_(options, process.binary(), knowledge_.subject, mode_, opening_,
                 program == nullptr ? nullptr : program->preamble),
      events_(monitor_, recording_),
      meter_(process, budget(), shared_budget),
      looks_(process, inspector_, monitor_, mode_, recording_, events_, meter_, shared_budget, opening_.time) {
  set_limits(0);
  if (mode_.one_verdict) {
    inspector_.want_details();
  }
  inspector_.set_variables(variables_to_follow(knowledge_.subject).value_or(std::vector<ProgramVariable>()));
}

Budget Session::budget() const {
  const double share = options_.budget.value_or(0);
  return shared_budget_ == nullptr ? Budget{share} : shared_budget_->budget(share);
}

void Session::set_limits(std::size_t reserved_memory) {
  inspector_.set_limits({static_cast<std::uint64_t>(options_.max_pause.count()), options_.max_memory,
                         reserved_memory + recording_.buffer_bytes()});
}

void Session::attach_probes() {
  const std::size_t usual_ring = shared_budget_ == nullptr ? Tracer::Options{}.ring_bytes : shared_ring;
  const Tracer::Options options{.ring_bytes = options_.ring_bytes > 0 ? options_.ring_bytes : usual_ring,
                                .drop_one_in = options_.drop_one_in,
                                .budget = budget(),
                                .one_of_many = shared_budget_ != nullptr,
                                .plan = probes_};
  set_limits(Tracer::buffer_bytes(options));
  meter_.count_probes_of(events_.attach(process_, options));
}

// Returns whether a finding is a reason to write the flight recorder's window.
bool Session::publish() {
  bool wants_window = false;
  for (const Finding& finding : monitor_.take_findings()) {
    output_.write(finding);
    if (is_deadlock(finding.kind) && output_.counts(finding)) {
      leak_ =
          std::max(leak_.value_or(Depth::Goroutines), finding.proof == "unreachable" ? Depth::Heap : Depth::Goroutines);
    }
    wants_window = (output_.counts(finding) && recording_.is_reason_for_window(finding)) || wants_window;
  }
  if (std::optional<Tracing> tracing = events_.tracing(); tracing && tracing != tracing_) {
    const TracingChange change{monotonic_now(), *tracing};
    output_.write(change.tracing, change.time);
    recording_.add(change);
    tracing_ = std::move(tracing);
  }
  recording_.tell_news();
  return wants_window;
}

void Session::publish_stats() {
  last_stats_ = monotonic_now();
  const Summary& counts = monitor_.counts();
  const Cost cost = meter_.cost().value_or(Cost{});
  output_.update(
      {.events = counts.events,
       .dropped = events_.lost(),
       .pauses = counts.pauses,
       .started = counts.work.value_or(Work{}).goroutines,
       .cost_seconds = cost.own_seconds + cost.probe_seconds,
       .allowed_seconds = meter_.allowed_seconds(),
       .longest_pause_seconds = counts.max_pause_ms / 1e3,
       .goroutines = counts.goroutines,
       .has_model = knowledge_.model != nullptr && monitor_.distrust().empty(),
       .inconclusive = !counts.inconclusive.empty() || !counts.blind_spots.empty() || monitor_.is_held_back(),
       .panics = counts.gained,
       .suspects = monitor_.suspects()});
  output_.beat();
}

void Session::write_window() {
  looks_.pause_if_stale();
  recording_.write_window(closing());
}

Closing Session::closing() {
  const std::optional<Cost> cost = meter_.cost();
  return {monotonic_now(), events_.lost(), "", cost, meter_.target_seconds()};
}

// Under a budget, a request that is overdue is one that cannot be afforded yet.
std::uint64_t Session::rest() const {
  const Request request = monitor_.request().value_or(Request{.pause = true});
  const std::uint64_t now = monotonic_now();
  const std::uint64_t until_due = std::max(request.time, now) - now;
  if (!budget().limited()) {
    return std::min(until_due, longest_rest);
  }
  const std::uint64_t longest = shared_budget_ == nullptr ? budgeted_rest : shared_rest;
  return until_due == 0 && !request.pause ? longest : std::min(until_due, longest);
}

// Does what is due, then rests until more is or a descriptor is readable. Returns whether there is more to watch.
bool Session::step(Child* child, int other_descriptor) {
  const bool idle = events_.drain();
  const bool going_on = looks_.take_if_due(child) && monitor_.request().has_value();
  if (publish()) {
    write_window();
  }
  if (output_.serves_metrics() && monotonic_now() >= last_stats_ + stats_period) {
    publish_stats();
  }
  const timespec timeout{0, static_cast<long>(going_on && idle ? rest() : 0)};
  std::array<pollfd, 3> sources{{{other_descriptor, POLLIN, 0},
                                 {process_.exit_descriptor(), POLLIN, 0},
                                 {child == nullptr ? -1 : child->held_descriptor(), POLLIN, 0}}};
  ppoll(sources.data(), sources.size(), &timeout, nullptr);
  return going_on;
}

void Session::watch() {
  output_.begin(opening_.time, opening_.wall_offset);
  for (std::uint64_t windows = shared_budget_->window_requests();
       !shared_budget_->is_stopping() && !process_.exited() && step(nullptr, shared_budget_->stop_descriptor());) {
    if (const std::uint64_t asked = shared_budget_->window_requests();
        std::exchange(windows, asked) != asked && recording_.keeps_window()) {
      write_window();
    }
  }
}

bool Session::watch(Signals& signals, const OnSignal& on_signal, std::optional<std::uint64_t> deadline, Child* child) {
  output_.begin(opening_.time, opening_.wall_offset);
  // While we are stopped, nobody would shed a probe that became hot.
  const auto shed_probes = [this] { events_.shed_all(); };
  for (bool going_on = true; going_on && !process_.exited() && (!deadline || monotonic_now() < *deadline);) {
    if (child != nullptr && child->stage() == Stage::AtExit) {
      looks_.take_last(*child);
      break;
    }
    going_on = step(child, signals.descriptor());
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

Summary Session::conclude(const Ending& ending) {
  const std::optional<Cost> cost = meter_.cost();
  bool writes_window = publish() || ending.abnormal;
  events_.stop();
  const std::string unsure = looks_.take_closing(output_.has_gate(), leak_);
  // A later model needs something to prove from.
  if (recording_ && !(mode_.one_verdict && looks_.last_was_consistent()) &&
      (writes_window || !recording_.keeps_window())) {
    looks_.pause_for_recording(mode_.one_verdict ? Depth::Heap : Depth::Goroutines);
  }
  monitor_.on_end();
  writes_window = publish() || writes_window;
  Closing last = closing();
  last.cost = cost;
  last.inconclusive = ending.inconclusive.empty() ? unsure : ending.inconclusive;
  last.cut_short = ending.cut_short;
  if (writes_window) {
    recording_.write_window(last);
  }
  if (!recording_.finish(last)) {
    output_.fail();
  }
  if (events_.lost_faults() > 0) {
    console::warning(counted(events_.lost_faults(), "channel fault") + " came too fast to be recorded");
  }
  publish_stats();
  Summary summary = monitor_.summary();
  summary.tracing = tracing_;
  add_closing(summary, last);
  if (!events_.is_attached() && !mode_.one_verdict &&
      std::ranges::any_of(std::array{Kind::SendOnClosed, Kind::DoubleClose, Kind::CloseNil},
                          [&](Kind fault) { return output_.gates_on(fault, Certainty::Proven); })) {
    summary.blind_spots.emplace_back("with no probes, channel faults go unseen");
  }
  summary = output_.conclude(std::move(summary), ending.lists_unproven);
  output_.write_documents(process_.binary().name(), knowledge_.subject, summary, last.time);
  return summary;
}

}  // namespace chanwatch
