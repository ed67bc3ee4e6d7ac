#include "collector/snapshot/inspector.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <future>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/quiet_thread.hpp"
#include "collector/details/detail_finder.hpp"
#include "collector/heap/spare_memory.hpp"
#include "collector/heap/walk.hpp"
#include "collector/objects/object_finder.hpp"
#include "collector/postmortem/core.hpp"
#include "collector/process/process.hpp"
#include "collector/snapshot/goroutine_reader.hpp"
#include "collector/snapshot/labels.hpp"
#include "collector/snapshot/timed_pause.hpp"

namespace chanwatch {
namespace {

constexpr std::uint64_t working_memory = 12 << 20;  // Page caches and buffers that fill as they are used.

std::string too_long(std::uint64_t needed, std::uint64_t limit) {
  return fmt::format("the proof needs a pause of about {:.0f} ms, and --max-pause is {:g} ms",
                     std::ceil(static_cast<double>(std::max(needed, limit)) / 1e6 * 1.25),
                     static_cast<double>(limit) / 1e6);
}

// Foretells a pause from the last look of the same depth, so that none is begun only to be cut short.
class Forecast {
 public:
  void looked(std::uint64_t cpu_time) { look_ = static_cast<double>(cpu_time); }
  void paused(std::uint64_t cpu_time) {
    ratio_ = look_ == 0 ? ratio_ : std::min(1.0, static_cast<double>(cpu_time) / look_);
  }
  void refused() { ratio_ = std::min(ratio_, std::max(first_ratio, 0.9 * ratio_)); }  // One slow pause is not for ever.
  std::uint64_t pause() const { return static_cast<std::uint64_t>(look_ * ratio_); }
  std::uint64_t longest() const { return static_cast<std::uint64_t>(look_); }

 private:
  static constexpr double first_ratio = 0.5;  // A pause is the quicker, as it reuses the look's pages.

  double look_ = 0;
  double ratio_ = first_ratio;
};

// Checks before and after: what was read while the process ended or called exec may be another program's memory.
template <typename Read>
Snapshot look_at(const Process& process, Read read) {
  const auto absence = [&]() -> std::string {
    if (process.exited()) return "the target has exited";
    return process.replaced() ? "the target has started another program" : "";
  };
  const std::uint64_t started = monotonic_now();
  Snapshot snapshot{.defect = absence()};
  if (snapshot.defect.empty()) snapshot = read();
  if (std::string gone = absence(); !gone.empty()) snapshot = {.defect = std::move(gone), .pause = snapshot.pause};
  snapshot.started = started;
  snapshot.finished = monotonic_now();
  return snapshot;
}

// A look has two halves. The first copies, and is all that a pause has to cover. The second works on the copy.
class Reader {
 public:
  Reader(const Target& target, std::optional<pid_t> pid, std::span<const StoppedThread> stopped_threads = {})
      : target_(target),
        layout_(read_runtime_layout(target.binary())),
        goroutines_(target, layout_),
        memory_(target),
        stack_maps_(target.binary()),
        finder_(target),
        details_(target, layout_, pid),
        stopped_threads_(stopped_threads) {}

  // `stop` is given the first half, to run while the target is as still as it can be made.
  template <typename Stop>
  Snapshot look(Depth depth, Stop stop) {
    Snapshot snapshot;
    std::optional<HeapCopy> heap;
    if (depth == Depth::Heap) {
      heap.emplace(target_, layout_, room_, memory_for_copy());
    } else {
      room_ = {};
    }
    std::uint64_t goroutines_read = 0;
    const TimedPause timed = stop([&](std::span<const StoppedThread> threads) {
      snapshot = goroutines_.take(threads, heap ? &heap->goroutines : nullptr);
      goroutines_read = monotonic_now();
      if (!heap || !snapshot.defect.empty()) return;
      if (std::ranges::all_of(snapshot.goroutines, is_root)) {
        snapshot.reach = {.edge_starts = {0, 0}, .bytes = {0}};  // There is nothing to ask of the heap.
        heap.reset();
        return;
      }
      snapshot.reach_defect = copy_heap(*heap, memory_, snapshot, threads);
      snapshot.over_limit = heap->allowance.exceeded();
    });
    if (timed.cut_at != 0) {
      // What was read after the cut is of a running target, and proves nothing.
      const bool goroutines_stand = goroutines_read < timed.cut_at && heap;
      (goroutines_stand ? snapshot.reach_defect : snapshot.defect) = too_long(timed.needed, limits_.pause);
      snapshot.over_limit = timed.work_cpu_time > limits_.pause / 2;  // Otherwise we were only kept waiting.
    }
    if (!timed.pause.defect.empty()) snapshot.defect = timed.pause.defect;
    snapshot.pause = timed.pause.nanoseconds;
    if (!snapshot.defect.empty()) return snapshot;
    // Where details are sure to be wanted, somebody waits for the answer. They use nothing that the walk writes.
    std::packaged_task<std::shared_ptr<WaitDetails>()> find_details(
        [&] { return details_.find(snapshot, goroutines_.records(), stopped_threads_, wants_details_); });
    std::future<std::shared_ptr<WaitDetails>> found = find_details.get_future();
    std::jthread helper = wants_details_ ? start_quiet_thread([&] { find_details(); }) : std::jthread();
    read_labels(layout_, memory_, goroutines_.labels(), snapshot);
    if (heap && snapshot.reach_defect.empty()) {
      if (wants_objects_ && !goroutines_.saw_bubble()) {
        finder_.walk(*heap, stack_maps_, goroutines_.timers(), snapshot);
      } else {
        walk_heap(*heap, stack_maps_, snapshot);
      }
      snapshot.over_limit = snapshot.over_limit || heap->allowance.exceeded();
    }
    helper.joinable() ? helper.join() : find_details();
    snapshot.details = details_.finish(found.get(), snapshot, goroutines_.records());
    return snapshot;
  }

  void want_details() { wants_details_ = true; }

  void set_limits(Inspector::Limits limits) {
    limits_ = limits;
    if (limits.memory == 0) return;
    const std::uint64_t needed = resident_memory() + limits.reserved + working_memory;
    if (needed > limits.memory) {
      throw Error(fmt::format("--max-memory is too little: {} MiB go before the first look", (needed >> 20) + 1),
                  "raise it, with some to spare for the goroutines and the heap");
    }
    goroutines_.limit_to(limits.memory - needed);
  }
  void release_memory() {
    room_ = {};
    memory_.release();
    goroutines_.release_memory();
    details_.release_memory();
  }
  Inspector::Limits& limits() { return limits_; }
  void set_variables(std::vector<ProgramVariable> variables) { finder_.set_variables(std::move(variables)); }
  void want_objects(bool wanted) { wants_objects_ = wanted; }

 private:
  // Half of what is left, as the walk needs room too.
  std::uint64_t memory_for_copy() const {
    const std::uint64_t spare = spare_memory() + room_.bytes() / 2;
    if (limits_.memory == 0) return spare;
    const std::uint64_t limit = limits_.memory + room_.bytes();
    return std::min(spare, (limit - std::min(limit, resident_memory() + limits_.reserved + working_memory)) / 2);
  }

  Inspector::Limits limits_;
  const Target& target_;
  RuntimeLayout layout_;
  GoroutineReader goroutines_;
  Memory memory_;  // For what may fail without spoiling the goroutine reader.
  StackMaps stack_maps_;
  ObjectFinder finder_;
  DetailFinder details_;
  std::span<const StoppedThread> stopped_threads_;  // Of a core.
  bool wants_objects_ = false;
  bool wants_details_ = false;
  CopyRoom room_;  // Kept only from one heap walk to a next that follows directly.
};

}  // namespace

struct Inspector::Parts {
  explicit Parts(const Process& target) : process(target), reader(target, target.pid()) {}

  Forecast& forecast(Depth depth) { return forecasts.at(static_cast<std::size_t>(depth)); }

  const Process& process;
  Reader reader;
  std::array<Forecast, 2> forecasts;
};

Inspector::Inspector(const Process& process) : parts_(std::make_unique<Parts>(process)) {}

Inspector::~Inspector() = default;

void Inspector::set_limits(Limits limits) { parts_->reader.set_limits(limits); }

void Inspector::release_memory() { parts_->reader.release_memory(); }

void Inspector::set_variables(std::vector<ProgramVariable> variables) {
  parts_->reader.set_variables(std::move(variables));
}

void Inspector::want_objects(bool wanted) { parts_->reader.want_objects(wanted); }

void Inspector::want_details() { parts_->reader.want_details(); }

void Inspector::lift_pause_limit() { parts_->reader.limits().pause = 0; }

Snapshot Inspector::look(Depth depth) {
  return look_at(parts_->process, [&] {
    return parts_->reader.look(depth, [&](const PauseWork& copy) {
      const std::uint64_t before = read_clock(CLOCK_THREAD_CPUTIME_ID);
      copy({});
      parts_->forecast(depth).looked(read_clock(CLOCK_THREAD_CPUTIME_ID) - before);
      return TimedPause{};
    });
  });
}

Snapshot Inspector::stop_and_look(Depth depth) {
  return look_at(parts_->process, [&] {
    const std::uint64_t limit = parts_->reader.limits().pause;
    Forecast& forecast = parts_->forecast(depth);
    if (limit != 0 && forecast.pause() > limit) {
      forecast.refused();
      return Snapshot{.defect = too_long(forecast.longest(), limit), .over_limit = true};
    }
    Snapshot snapshot = parts_->reader.look(depth, [&](const PauseWork& copy) {
      TimedPause timed = while_paused_at_most(parts_->process, limit, copy);
      if (timed.cut_at != 0) forecast.paused(timed.work_cpu_time);
      return timed;
    });
    snapshot.consistent = snapshot.defect.empty();
    return snapshot;
  });
}

Snapshot look_at_core(const Core& core, Depth depth, std::optional<std::vector<ProgramVariable>> variables) {
  const std::uint64_t started = monotonic_now();
  Reader reader(core, std::nullopt, core.threads());
  reader.want_details();
  reader.want_objects(variables.has_value());
  if (variables) reader.set_variables(std::move(*variables));
  Snapshot snapshot = reader.look(depth, [&](const PauseWork& copy) {
    copy(core.threads());
    return TimedPause{{.defect = core.defect()}};
  });
  snapshot.consistent = snapshot.defect.empty();
  snapshot.started = started;
  snapshot.finished = monotonic_now();
  return snapshot;
}

}  // namespace chanwatch
