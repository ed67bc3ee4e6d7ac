#include "collector/postmortem/dump.hpp"

#include <fmt/core.h>

#include <utility>

#include "base/error.hpp"
#include "collector/postmortem/dump/log.hpp"
#include "collector/postmortem/dump/sources.hpp"

namespace chanwatch {
namespace {

using dump::Line;
using dump::Traceback;
using Kind = Line::Kind;

constexpr std::size_t most_name_bytes = 256 << 20;
constexpr std::size_t most_sources = 100'000;

auto merit_of(const Traceback& traceback) {
  const bool of_all = traceback.is_of_all() || traceback.is_profile;
  return std::tuple(traceback.is_of_all(), of_all, of_all ? 0 : traceback.size(), traceback.first_line);
}

// Keeps the best traceback of a log, or finds out why it has none.
class Chooser {
 public:
  Chooser(const std::string& name, std::size_t most_goroutines) : name_(name), most_goroutines_(most_goroutines) {}

  void take(const Line& line, const std::string& source, std::size_t number) {
    note_signs(line.kind, number);
    if (line.kind != Kind::Wrapped) {
      sources_.take(line, source, number);
    }
    const bool crowded =
        sources_.open_goroutines() > most_goroutines_ || (line.kind == Kind::Profile && line.number > most_goroutines_);
    if (crowded || names_.bytes() > most_name_bytes || sources_.size() > most_sources) {
      throw Error(fmt::format("{}:{}: the log has too many {}", name_, number,
                              crowded                          ? "goroutines in one dump"
                              : sources_.size() > most_sources ? "processes"
                                                               : "names"),
                  "cut one dump out of it");
    }
  }

  Dump finish() && {
    sources_.finish();
    if (!best_ || !best_->disorder().empty()) {
      throw refusal();
    }
    Dump dump = std::move(*best_).finish();
    dump.others = tracebacks_ - 1;
    return dump;
  }

 private:
  void consider(Traceback traceback) {
    ++tracebacks_;
    if (!best_ || merit_of(traceback) >= merit_of(*best_)) {
      best_ = std::move(traceback);
    }
  }

  void note_signs(Kind kind, std::size_t number) {
    const auto opens = [](Kind heading, Kind first) {
      return (heading == Kind::Heading && first == Kind::Call) || (heading == Kind::Profile && first == Kind::Sample);
    };
    backwardness_ += (opens(kind, previous_) ? 1 : 0) - (opens(previous_, kind) ? 1 : 0);
    previous_ = kind;
    if (kind == Kind::Wrapped && first_wrapped_ == 0) {
      first_wrapped_ = number;
    }
    if ((kind == Kind::Creator || kind == Kind::SampleFrame) && first_frame_ == 0) {
      first_frame_ = number;
    }
  }

  Error refusal() const {
    if (backwardness_ > 0) {
      return Error(name_ + " has its lines in reverse order, the newest first",
                   "export the log oldest first, or pipe it through tac");
    }
    if (first_wrapped_ != 0) {
      return Error(fmt::format("{}:{}: text of an unknown format follows a goroutine's heading", name_, first_wrapped_),
                   "export only the messages, or the log as JSON");
    }
    if (best_) {
      return Error(fmt::format("the traceback at line {} of {} has lines that are lost, cut, out of order or "
                               "interleaved with another process's: {}",
                               best_->first_line, name_, best_->disorder()),
                   "give one process's lines, whole and in order, or prefix each with its source, as `kubectl logs "
                   "--prefix` does");
    }
    const char* name_a_dump = "name the output of SIGQUIT, of a panic, or of /debug/pprof/goroutine?debug=2";
    return first_frame_ == 0
               ? Error(name_ + " has no Go traceback", name_a_dump)
               : Error(
                     fmt::format("{} has no Go traceback: line {} has a frame, but no goroutine's heading is before it",
                                 name_, first_frame_),
                     name_a_dump);
  }

  const std::string& name_;
  std::size_t most_goroutines_;
  dump::Names names_;
  dump::Sources sources_{names_, [this](Traceback traceback) { consider(std::move(traceback)); }};
  std::optional<Traceback> best_;
  std::size_t tracebacks_ = 0;
  Kind previous_ = Kind::Other;
  std::int64_t backwardness_ = 0;  // Headings that follow their first frame, less those that precede it.
  std::size_t first_wrapped_ = 0;
  std::size_t first_frame_ = 0;
};

}  // namespace

Dump read_dump(std::istream& text, const std::string& name, std::size_t most_goroutines) {
  Chooser chooser(name, most_goroutines);
  dump::for_each_line(text, name, std::bind_front(&Chooser::take, &chooser));
  return std::move(chooser).finish();
}

}  // namespace chanwatch
