#include "session/live/looks.hpp"

#include <malloc.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "base/clock.hpp"
#include "session/output/console.hpp"

namespace chanwatch {
namespace {

constexpr int looks_to_end_settling = 2;  // One may be torn.
constexpr int most_closing_looks = 6;
constexpr std::chrono::milliseconds between_closing_looks{200};
constexpr std::uint64_t shortest_count_period = 2'000'000'000;
constexpr std::uint64_t longest_count_period = 30'000'000'000;
constexpr std::uint64_t counts_in_a_watch = 16;
constexpr std::uint64_t longest_staleness = 1'000'000'000;
constexpr std::uint64_t trim_period = 30'000'000'000;

// No goroutine but the one that is ending the program can run, and no timer will change that.
bool is_at_rest(const Snapshot& snapshot) {
  const auto can_run = [](const Goroutine& goroutine) { return !goroutine.system && goroutine.wait == Wait::None; };
  return snapshot.defect.empty() && !snapshot.timers_pending &&
         std::ranges::count_if(snapshot.goroutines, can_run) <= 1;
}

}  // namespace

std::unique_lock<std::timed_mutex> Looks::take_turn() const {
  return shared_budget_ == nullptr ? std::unique_lock<std::timed_mutex>() : shared_budget_->take_turn();
}

// Only a trend needs them, so they grow rarer as the watch grows longer.
std::optional<Connections> Looks::count_connections_if_due() {
  const std::uint64_t now = monotonic_now();
  if (now < connections_due_ || took_last_look_ || (mode_.one_verdict && mode_.lead_in == 0)) {
    return std::nullopt;
  }
  connections_due_ = now + std::clamp((now - start_) / counts_in_a_watch, shortest_count_period, longest_count_period);
  const std::optional<Connections> connections = count_connections(process_.pid());
  return process_.exited() ? std::nullopt : connections;
}

Snapshot Looks::read(const Request& request) {
  inspector_.want_objects(request.examines && monitor_.can_examine());
  return request.pause ? inspector_.stop_and_look(request.depth) : inspector_.look(request.depth);
}

void Looks::take(Look look) {
  look.connections = count_connections_if_due();
  look.distrust = monitor_.distrust();
  last_was_consistent_ = look.snapshot.consistent;
  last_consistent_look_ = last_was_consistent_ ? look.snapshot.finished : last_consistent_look_;
  recording_.judge_and_add(std::move(look), monitor_);
}

void Looks::pause_for_recording(Depth depth) {
  if (took_last_look_ || process_.exited() || process_.replaced()) {
    return;
  }
  std::unique_lock turn = take_turn();
  Snapshot snapshot = read({.pause = true, .depth = depth, .examines = true});
  turn = {};
  const std::string defect = snapshot.defect;
  events_.drain();
  if (process_.exited()) {
    return;
  }
  take({std::move(snapshot), Look::Purpose::Record, depth});
  if (!defect.empty() && depth == Depth::Heap) {
    pause_for_recording(Depth::Goroutines);
  } else if (!defect.empty() && recording_) {
    console::warning("the recording does not end with a consistent look: " + defect);
  }
}

// A flood of signals or findings must not become a flood of pauses.
void Looks::pause_if_stale() {
  if (monotonic_now() > std::max(last_consistent_look_, last_recording_pause_) + longest_staleness) {
    pause_for_recording(Depth::Goroutines);
    last_recording_pause_ = monotonic_now();
  }
}

bool Looks::take_if_due(Child* child) {
  const Request wanted = *monitor_.request();
  const std::optional<Request> granted = monotonic_now() < wanted.time ? std::nullopt : meter_.afford(wanted);
  if (!granted) {
    return true;
  }
  const Request request = *granted;
  const bool settling = child != nullptr && child->stage() == Stage::Settling;
  const std::unique_lock turn = take_turn();
  meter_.begin_look();
  Snapshot snapshot = read(request);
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
  events_.drain();
  // A dying process loses its memory page by page.
  if (!process_.exited()) {
    take((request.examines ? request : wanted).answered_by(std::move(snapshot)));
  }
  last_look_ = monotonic_now();
  trim_if_due();
  if (shared_budget_ != nullptr && !monitor_.request()->pause) {
    inspector_.release_memory();
  }
  meter_.looked(request.depth, request.pause || request.depth == Depth::Heap);
  return true;
}

// The budget may have put off the walks that would show a leak, and a run must not pass for that. Returns whether the
// heap was seen, or a limit was reported.
bool Looks::take_closing_verdict() {
  const std::unique_lock turn =
      shared_budget_ == nullptr ? std::unique_lock<std::mutex>() : shared_budget_->take_closing_turn();
  bool walked = false;
  for (int looks = 1; looks <= most_closing_looks; ++looks) {
    const Request next = monitor_.request().value_or(Request{});
    const bool confirms = next.pause && !next.for_recording;
    if (walked && !confirms && !next.urgent) {
      break;
    }
    std::this_thread::sleep_for(looks == 1 || confirms ? std::chrono::milliseconds(0) : between_closing_looks);
    // A heap that changes too fast to be read while it runs can still be read in a pause.
    const Request request =
        confirms ? next
                 : Request{.pause = !walked && looks == most_closing_looks, .depth = Depth::Heap, .examines = !walked};
    Snapshot snapshot = read(request);
    if (process_.exited() || process_.replaced()) {
      return true;
    }
    walked = walked || (snapshot.over_limit && !request.pause) ||
             (request.depth == Depth::Heap && snapshot.defect.empty() && snapshot.reach_defect.empty());
    take(request.answered_by(std::move(snapshot)));
    if (walked && last_was_consistent_) {
      break;
    }
  }
  if (shared_budget_ != nullptr) {
    inspector_.release_memory();
  }
  return walked;
}

// Under a budget the last look may be long past, but the summary lists who waits, and a baseline needs each leak's
// count up to the end.
std::string Looks::take_closing(bool has_gate, std::optional<Depth> leak) {
  if (process_.exited()) {
    return {};
  }
  const bool runs_on = !process_.replaced() && !took_last_look_ && !mode_.one_verdict;
  const bool follows_leak = runs_on && leak && shared_budget_ == nullptr;
  connections_due_ = 0;
  const bool is_explained = runs_on && shared_budget_ == nullptr;
  if (is_explained) {
    inspector_.want_details();
  }
  if (runs_on && has_gate) {
    return take_closing_verdict() ? "" : "the heap could not be read at the end";
  }
  if (is_explained || (mode_.budgeted && monotonic_now() > last_look_ + longest_staleness)) {
    take({inspector_.look()});
  }
  // If this fails, the monitor's summary says what is left open.
  if (runs_on && monitor_.wants_verdict()) {
    take_closing_verdict();
  } else if (follows_leak && monitor_.has_uncounted_leak() && leak == Depth::Heap) {
    take({read({.depth = Depth::Heap}), Look::Purpose::Watch, Depth::Heap});
  } else if (follows_leak && monitor_.has_uncounted_leak()) {
    pause_for_recording(Depth::Goroutines);
  }
  return {};
}

// The allocator keeps the holes that snapshots leave. A pause that is near would be longer without them.
void Looks::trim_if_due() {
  const std::optional<Request>& next = monitor_.request();
  if (shared_budget_ == nullptr && last_look_ >= last_trim_ + trim_period && next && !next->urgent && !next->pause) {
    ::malloc_trim(0);
    last_trim_ = last_look_;
  }
}

void Looks::take_last(Child& child) {
  inspector_.want_details();
  inspector_.lift_pause_limit();  // The program has ended, and serves nobody.
  Snapshot snapshot = read({.pause = true, .depth = Depth::Heap, .examines = true});
  child.finish();
  took_last_look_ = true;
  if (const std::string& defect = snapshot.consistent ? snapshot.reach_defect : snapshot.defect; !defect.empty()) {
    console::warning("the last verdict, at exit, is incomplete: " + defect);
  }
  events_.stop();
  take({std::move(snapshot), Look::Purpose::Exit, Depth::Heap});
}

}  // namespace chanwatch
