#include "monitor/stepping/step_filter.hpp"

#include <algorithm>
#include <utility>

namespace chanwatch {

// The address of a channel that is garbage goes to the next.
void StepFilter::follow_make(const TraceStep& make) {
  const auto& [file, line, function] = make.position;
  if (line == wanted_.made_at.line && (file == wanted_.made_at.file || file.ends_with("/" + wanted_.made_at.file))) {
    channels_.insert(make.objects.front());
  } else {
    channels_.erase(make.objects.front());
  }
}

bool StepFilter::takes(const TraceStep& step) {
  if (step.operation == "gap") {
    return begun_ && !std::exchange(after_gap_, true);
  }
  if (wanted_.made_at.line != 0 && step.operation == "make" && !step.objects.empty()) {
    follow_make(step);
  }
  const bool taken =
      (wanted_.goroutine != 0 && (step.goroutine == wanted_.goroutine || step.peer == wanted_.goroutine)) ||
      std::ranges::any_of(step.objects, [&](Address object) { return channels_.contains(object); });
  begun_ = begun_ || taken;
  after_gap_ = after_gap_ && !taken;
  return taken;
}

}  // namespace chanwatch
