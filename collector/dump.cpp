#include "collector/dump.hpp"

#include <fmt/core.h>

#include <utility>

#include "collector/dump/lines.hpp"
#include "collector/dump/traceback.hpp"
#include "report/error.hpp"

namespace chanwatch {
namespace {

using dump::Printed;
using dump::Traceback;

constexpr std::size_t most_goroutines = 4'000'000;
constexpr std::size_t most_frames = 1'000;  // Go prints 100.
constexpr std::size_t most_name_bytes = 256 << 20;

bool has(std::string_view line, std::string_view part) { return line.find(part) != std::string_view::npos; }

// Finds the tracebacks in a log, and keeps the best.
class Reader {
 public:
  explicit Reader(const std::string& name) : name_(name) {}

  void take(std::string_view line, std::size_t number) {
    number_ = number;
    if (const auto heading = dump::as_heading(line)) {
      end_goroutine();
      goroutine_ = {heading->id, keep(heading->state), heading->minutes, number};
    } else if (!(goroutine_ && take_frame(line))) {
      take_banner(line);
    }
  }

  Dump finish() && {
    end_goroutine();
    end_traceback();
    if (!best_) {
      throw Error(name_ + " has no Go traceback",
                  "name the output of SIGQUIT, of a panic, or of /debug/pprof/goroutine?debug=2");
    }
    Dump dump = std::move(*best_).finish();
    dump.others = tracebacks_ - 1;
    return dump;
  }

 private:
  Error too_large(std::string_view what) const {
    return Error(fmt::format("{}:{}: the log has too many {}", name_, number_, what), "cut one dump out of it");
  }

  std::string_view keep(std::string_view text) {
    const auto [kept, added] = names_->emplace(text);
    name_bytes_ += added ? sizeof(std::string) + text.size() : 0;
    if (name_bytes_ > most_name_bytes) throw too_large("names");
    return *kept;
  }

  // A frame is two lines, and another writer's may come between them.
  bool take_frame(std::string_view line) {
    if (const auto location = dump::as_location(line)) {
      const SourceFrame frame{function_, keep(location->file), location->line};
      if (std::exchange(function_, {}).empty() || goroutine_->frames.size() == most_frames) {
        goroutine_->has_hole = true;
      } else if (is_creator_) {
        goroutine_->creator = frame;
        end_goroutine();
      } else {
        goroutine_->frames.push_back(frame);
      }
      return true;
    }
    const auto creator = dump::as_creator(line);
    const auto function = creator ? creator : dump::as_call(line);
    goroutine_->has_hole |= has(line, " frames elided...") || (function && !function_.empty());
    if (function) {
      function_ = keep(*function);
      is_creator_ = creator.has_value();
    }
    return function.has_value();
  }

  void take_banner(std::string_view line) {
    const bool asleep = has(line, "fatal error: all goroutines are asleep");
    const bool signalled = line.ends_with("SIGQUIT: quit") || line.ends_with("SIGABRT: abort");
    // Under GOTRACEBACK=crash, each other thread then adds the goroutine that it was running.
    if (line.ends_with("-----") && signalled_) {
      end_goroutine();
      in_threads_ = true;
    } else if (asleep || (signalled && !std::exchange(in_threads_, false))) {
      end_goroutine();
      end_traceback();
      current_.all_asleep = asleep;
      current_.awaits_registers = signalled_ = signalled;
      is_appendix_ = false;
    } else if (signalled) {
      is_appendix_ = true;
    } else if (has(line, "rflags 0x")) {
      end_goroutine();
      current_.awaits_registers = false;
    }
  }

  void end_goroutine() {
    std::optional<Printed> printed = std::exchange(goroutine_, std::nullopt);
    function_ = {};
    if (!printed || printed->id == 0 || (is_appendix_ && current_.has(printed->id))) return;
    // Only the goroutine that prints a traceback is shown running, and it comes first.
    const bool prints = printed->state == "running" && !printed->frames.empty();
    if (current_.has(printed->id) || (prints && current_.size() > 0)) end_traceback();
    if (current_.size() == most_goroutines) throw too_large("goroutines in one dump");
    current_.add(std::move(*printed));
  }

  void end_traceback() {
    Traceback ended = std::exchange(current_, Traceback(names_));
    signalled_ = in_threads_ = is_appendix_ = false;
    if (ended.size() == 0) return;
    ++tracebacks_;
    if (!best_ || ended.is_of_all() || (!best_->is_of_all() && ended.size() >= best_->size())) best_ = std::move(ended);
  }

  const std::string& name_;
  std::shared_ptr<absl::node_hash_set<std::string>> names_ = std::make_shared<absl::node_hash_set<std::string>>();
  std::size_t name_bytes_ = 0;
  std::size_t number_ = 0;
  Traceback current_{names_};
  std::optional<Traceback> best_;
  std::size_t tracebacks_ = 0;
  std::optional<Printed> goroutine_;
  std::string_view function_;  // Of the frame whose location is yet to come.
  bool is_creator_ = false;
  bool signalled_ = false;
  bool in_threads_ = false;
  bool is_appendix_ = false;
};

}  // namespace

Dump read_dump(std::istream& text, const std::string& name) {
  Reader reader(name);
  dump::for_each_line(text, name, [&](std::string_view line, std::size_t number) { reader.take(line, number); });
  return std::move(reader).finish();
}

}  // namespace chanwatch
