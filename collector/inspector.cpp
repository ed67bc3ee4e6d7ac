#include "collector/inspector.hpp"

#include <algorithm>
#include <ctime>

#include "collector/core.hpp"
#include "collector/heap/spare_memory.hpp"
#include "collector/heap/walk.hpp"
#include "collector/inspect/census.hpp"
#include "collector/inspect/labels.hpp"
#include "collector/inspect/pause.hpp"
#include "collector/process.hpp"

namespace chanwatch {
namespace {

std::uint64_t monotonic_now() {
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<std::uint64_t>(now.tv_sec) * 1'000'000'000 + now.tv_nsec;
}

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
  explicit Reader(const Target& target)
      : target_(target),
        layout_(read_runtime_layout(target.binary())),
        census_(target, layout_),
        memory_(target),
        stack_maps_(target.binary()) {}

  // `stop` is given the first half, to run while the target is as still as it can be made.
  template <typename Stop>
  Snapshot look(Depth depth, Stop stop) {
    Snapshot snapshot;
    std::optional<HeapCopy> heap;
    if (depth == Depth::Heap) {
      heap.emplace(target_, layout_, room_, spare_memory() + room_.bytes() / 2);
    } else {
      room_ = {};
    }
    const PauseResult pause = stop([&](std::span<const StoppedThread> threads) {
      snapshot = census_.take(threads, heap ? &heap->goroutines : nullptr);
      if (!heap || !snapshot.defect.empty()) return;
      if (std::ranges::all_of(snapshot.goroutines, is_root)) {
        snapshot.reach = {.edge_starts = {0, 0}, .bytes = {0}};  // There is nothing to ask of the heap.
        heap.reset();
        return;
      }
      snapshot.reach_defect = copy_heap(*heap, memory_, snapshot, threads);
    });
    if (!pause.defect.empty()) snapshot.defect = pause.defect;
    snapshot.pause = pause.nanoseconds;
    if (!snapshot.defect.empty()) return snapshot;
    read_labels(layout_, memory_, census_.labels(), snapshot);
    if (heap && snapshot.reach_defect.empty()) walk_heap(*heap, stack_maps_, snapshot);
    return snapshot;
  }

 private:
  const Target& target_;
  RuntimeLayout layout_;
  Census census_;
  Memory memory_;  // For what may fail without spoiling the census.
  StackMaps stack_maps_;
  CopyRoom room_;  // Kept only from one heap walk to a next that follows directly.
};

}  // namespace

struct Inspector::Parts {
  explicit Parts(const Process& target) : process(target), reader(target) {}

  const Process& process;
  Reader reader;
};

Inspector::Inspector(const Process& process) : parts_(std::make_unique<Parts>(process)) {}

Inspector::~Inspector() = default;

Snapshot Inspector::look(Depth depth) {
  return look_at(parts_->process, [&] {
    return parts_->reader.look(depth, [](const PauseWork& copy) {
      copy({});
      return PauseResult{};
    });
  });
}

Snapshot Inspector::stop_and_look(Depth depth) {
  return look_at(parts_->process, [&] {
    Snapshot snapshot =
        parts_->reader.look(depth, [&](const PauseWork& copy) { return while_paused(parts_->process, copy); });
    snapshot.consistent = snapshot.defect.empty();
    return snapshot;
  });
}

Snapshot look_at_core(const Core& core, Depth depth) {
  const std::uint64_t started = monotonic_now();
  Snapshot snapshot = Reader(core).look(depth, [&](const PauseWork& copy) {
    copy(core.threads());
    return PauseResult{.defect = core.defect()};
  });
  snapshot.consistent = snapshot.defect.empty();
  snapshot.started = started;
  snapshot.finished = monotonic_now();
  return snapshot;
}

}  // namespace chanwatch
