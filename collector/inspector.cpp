#include "collector/inspector.hpp"

#include <ctime>

#include "collector/core.hpp"
#include "collector/inspect/census.hpp"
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

}  // namespace

struct Inspector::Parts {
  explicit Parts(const Process& target) : process(target), census(target) {}

  const Process& process;
  Census census;
};

Inspector::Inspector(const Process& process) : parts_(std::make_unique<Parts>(process)) {}

Inspector::~Inspector() = default;

Snapshot Inspector::look(Depth /*depth*/) {
  return look_at(parts_->process, [&] { return parts_->census.take({}); });
}

Snapshot Inspector::stop_and_look(Depth /*depth*/) {
  return look_at(parts_->process, [&] {
    Snapshot snapshot;
    const PauseResult pause = while_paused(
        parts_->process, [&](std::span<const StoppedThread> threads) { snapshot = parts_->census.take(threads); });
    if (!pause.defect.empty()) snapshot.defect = pause.defect;
    snapshot.consistent = snapshot.defect.empty();
    snapshot.pause = pause.nanoseconds;
    return snapshot;
  });
}

Snapshot look_at_core(const Core& core, Depth /*depth*/) {
  const std::uint64_t started = monotonic_now();
  Snapshot snapshot = Census(core).take(core.threads());
  if (!core.defect().empty()) snapshot.defect = core.defect();
  snapshot.consistent = snapshot.defect.empty();
  snapshot.started = started;
  snapshot.finished = monotonic_now();
  return snapshot;
}

}  // namespace chanwatch
