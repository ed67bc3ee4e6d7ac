#include "report/perfetto.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <ostream>

namespace chanwatch {
namespace {

constexpr int process = 1;

// Perfetto takes a thread whose id is its process's for the main one, and 0 for the idle task.
std::uint64_t thread_of(GoroutineId goroutine) { return goroutine == 0 ? INT32_MAX : goroutine.value(); }

std::string place_of(const Position& position) {
  return position.file.empty()
             ? ""
             : fmt::format("{}:{}", position.file.substr(position.file.rfind('/') + 1), position.line);
}

}  // namespace

PerfettoTimeline::PerfettoTimeline(std::ostream& out, std::string_view program, std::uint64_t start)
    : out_(out), start_(start) {
  out_ << R"({"displayTimeUnit":"ns","traceEvents":[)" << '\n'
       << json_text({{"ph", "M"}, {"name", "process_name"}, {"pid", process}, {"args", {{"name", program}}}});
}

void PerfettoTimeline::write(const Json& event) { out_ << ",\n" << json_text(event); }

PerfettoTimeline::Track& PerfettoTimeline::track_of(GoroutineId goroutine, const Position* origin) {
  const auto [track, added] = tracks_.try_emplace(goroutine);
  if (added) {
    const std::string name = goroutine == 0      ? "runtime"
                             : origin == nullptr ? fmt::format("goroutine {}", goroutine)
                                                 : fmt::format("goroutine {} (go at {})", goroutine, place_of(*origin));
    write({{"ph", "M"},
           {"name", "thread_name"},
           {"pid", process},
           {"tid", thread_of(goroutine)},
           {"args", {{"name", name}}}});
  }
  return track->second;
}

Json PerfettoTimeline::event_of(const TraceStep& step, const char* phase) const {
  Json details = encode(step);
  details["objects"] = address_texts(step.objects);
  return {{"ph", phase},
          {"name", step.position.file.empty() ? step.action : step.action + " at " + place_of(step.position)},
          {"cat", step.operation},
          {"pid", process},
          {"tid", thread_of(step.goroutine)},
          {"ts", microseconds_between(start_, step.time)},
          {"args", std::move(details)}};
}

void PerfettoTimeline::end_wait(Track& track, std::uint64_t time) {
  if (track) {
    Json slice = event_of(*track, "X");
    slice["dur"] = microseconds_between(track->time, time);
    write(slice);
    track.reset();
  }
}

void PerfettoTimeline::add(const TraceStep& step) {
  Track& track = track_of(step.goroutine);
  end_wait(track, step.time);
  if (step.operation == "wait") {
    track = step;
    return;
  }
  Json instant = event_of(step, "i");
  instant["s"] = step.operation == "gap" ? "p" : "t";
  write(instant);
  if (step.operation == "go") {
    track_of(step.peer, &step.position);
  } else if (step.operation == "exit") {
    tracks_.erase(step.goroutine);
  }
}

void PerfettoTimeline::add(const Finding& finding) {
  const std::string title = fmt::format("{} ({}{})", name_of(finding.kind), name_of(finding.certainty),
                                        is_lingering(finding) ? ", lingers" : "");
  // One that ceases to linger may have gained nobody.
  std::vector<StackGroup> everyone;
  if (finding.newcomers.empty() && is_deadlock(finding.kind)) {
    everyone.push_back({{}, finding.goroutines});
  }
  for (const StackGroup& group : everyone.empty() ? finding.newcomers : everyone) {
    for (const GoroutineId goroutine : group.goroutines) {
      Json instant = event_of({goroutine, finding.site, title, "finding", {}, {}, finding.time}, "i");
      instant["s"] = "t";
      instant["args"] = {{"id", finding.id}, {"message", finding.message}};
      write(instant);
    }
  }
}

void PerfettoTimeline::finish(std::uint64_t end) {
  for (auto& [goroutine, track] : std::map(tracks_.begin(), tracks_.end())) {
    end_wait(track, end);
  }
  out_ << "\n]}\n";
}

}  // namespace chanwatch
