#include "monitor/proof/schedule.hpp"

#include <algorithm>

namespace chanwatch {
namespace {

constexpr std::uint64_t look_period = 200'000'000;
constexpr std::uint64_t retry_period = 20'000'000;
constexpr std::uint64_t rest_after_look = 4;  // Times its length.
constexpr std::uint64_t rest_after_walk = 10;
constexpr std::uint32_t most_attempts = 8;

}  // namespace

void Schedule::after(const Snapshot& snapshot, std::optional<Depth> pause, Concern concern) {
  const bool unsettled = concern > Concern::None;
  const std::uint64_t now = snapshot.finished;
  const std::uint64_t length = now - snapshot.started;
  verdict_due_ = verdict_due_.value_or(now + options_.lead_in);
  if (now < *verdict_due_) {
    next_ = Request{.time = std::min(now + std::max(look_period, rest_after_look * length), *verdict_due_)};
  } else if (options_.one_verdict) {
    next_ = next_of_one_verdict(snapshot, pause, unsettled);
  } else if (options_.pause_every > 0) {
    next_ = Request{true, Depth::Heap, now + options_.pause_every};
  } else if (pause) {
    next_ = Request{true, *pause, now};
  } else {
    // A budget may have made the look shallower than was asked.
    const bool walked = next_->depth == Depth::Heap && !(snapshot.reach.empty() && snapshot.reach_defect.empty());
    if (walked) {
      heap_due_ = now + rest_after_walk * length;
    }
    const std::uint64_t time = now + std::max(look_period, walked ? 0 : rest_after_look * length);
    next_ = Request{false, unsettled && time >= heap_due_ ? Depth::Heap : Depth::Goroutines, time,
                    concern < Concern::News, concern == Concern::Suspect};
  }
}

void Schedule::pause_for_recording(std::uint64_t now) {
  if (next_ && !next_->pause && !next_->urgent) {
    next_ = Request{.pause = true, .time = now, .for_recording = true};
  }
}

// A look, a walk of the running heap if anything is blocked, and a pause if anything looks stuck.
std::optional<Request> Schedule::next_of_one_verdict(const Snapshot& snapshot, std::optional<Depth> pause,
                                                     bool unsettled) {
  const std::uint64_t soon = snapshot.finished + retry_period;
  if (snapshot.over_limit) {
    return pause ? std::optional(Request{true, *pause, snapshot.finished}) : std::nullopt;
  }
  if (!snapshot.defect.empty() || !snapshot.reach_defect.empty()) {
    // A heap that changes too fast to be read while it runs can still be read in a pause.
    const bool must_pause = next_->pause || (snapshot.defect.empty() && attempts_ > 0);
    return ++attempts_ < most_attempts ? std::optional(Request{must_pause, next_->depth, soon}) : std::nullopt;
  }
  if (next_->pause || !unsettled) {
    return next_->pause && pause ? std::optional(Request{true, *pause, soon}) : std::nullopt;
  }
  if (next_->depth == Depth::Goroutines) {
    return Request{false, Depth::Heap, soon};
  }
  return pause ? std::optional(Request{true, *pause, snapshot.finished}) : std::nullopt;
}

}  // namespace chanwatch
