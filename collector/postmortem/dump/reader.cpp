#include "collector/postmortem/dump/reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace chanwatch::dump {
namespace {

using Kind = Line::Kind;

// The goroutine that prints a traceback comes first. Another has a stack while it runs only at a system call's edge.
bool is_printing(const Printed& printed) {
  const auto own = std::ranges::find_if(printed.frames, [](const SourceFrame& frame) {
    return !frame.function.starts_with("runtime.") || frame.function == "runtime.cgocall";
  });
  const auto leaves_go = [&](std::string_view mark) { return own->function.find(mark) != std::string_view::npos; };
  return printed.state == "running" && own != printed.frames.end() &&
         std::ranges::none_of(std::array{"syscall.", "unix.Syscall", "cgocall", "._Cfunc_", "signal_recv"}, leaves_go);
}

}  // namespace

bool Reader::expects_frames() const {
  return (profile_ && profile_->is_reading()) || (goroutine_ && (call_ || !reaches_main(*goroutine_)));
}

void Reader::take(const Line& line, std::size_t number) {
  switch (line.kind) {
    case Kind::Heading:
      end_goroutine();
      in_ancestors_ = false;
      goroutine_ = {
          .id = GoroutineId(line.number), .state = names_.keep(line.name), .minutes = line.minutes, .line = number};
      return;
    case Kind::Call:
    case Kind::Creator:
      return take_call(line, number);
    case Kind::Location:
      return take_location(line);
    case Kind::Elision:
      if (goroutine_) {
        goroutine_->is_elided = true;
      }
      return;
    case Kind::Ancestor:
      in_ancestors_ = true;
      return end_goroutine();
    case Kind::Profile:
      finish();
      profile_.emplace(line, number, names_);
      return;
    case Kind::OtherProfile:
      return end_profile();
    case Kind::Sample:
    case Kind::SampleFrame:
      return profile_ ? profile_->take(line, number) : void();
    case Kind::Loss:
      return take_loss(number);
    default:
      return take_banner(line.kind);
  }
}

// A frame is two lines, and other output may come between them.
void Reader::take_call(const Line& line, std::size_t number) {
  const bool is_creator = line.kind == Kind::Creator;
  if (goroutine_ && is_creator && goroutine_->id == main_goroutine) {
    goroutine_->damaged = true;
  }
  if (goroutine_) {
    goroutine_->damaged |= call_.has_value();
    call_ = {names_.keep(line.name), line.inlined, is_creator, Address(line.number)};
  } else if (is_creator && !in_ancestors_ && current_.size() > 0) {
    current_.note_defect(fmt::format("the goroutine that ends at line {} has lost its heading", number));
    ++current_.headless;
  }
}

void Reader::take_location(const Line& line) {
  // What is not indented like the others is the rest of a wrapped line, or other output.
  if (!goroutine_ || (indents_ && !line.indented)) {
    return;
  }
  if (!call_) {
    goroutine_->damaged |= !reaches_main(*goroutine_);
    return;
  }
  const Call call = *std::exchange(call_, std::nullopt);
  // A call that is under way has an offset, so with none the line number may have lost digits too.
  goroutine_->damaged |= has_offsets_ && !line.has_offset && !call.inlined && (call.is_creator || !runs(*goroutine_));
  has_offsets_ |= line.has_offset;
  indents_ |= line.indented && line.prefix.ends_with('\t');
  const SourceFrame frame{call.function, names_.keep(line.file), line.line};
  if (call.is_creator) {
    goroutine_->creator = frame;
    end_goroutine();
  } else if (goroutine_->frames.size() < most_frames) {
    goroutine_->frames.push_back(frame);
    if (call.receiver != 0) goroutine_->receivers.emplace_back(frame, call.receiver);
  } else {
    goroutine_->is_elided = true;
  }
}

void Reader::take_banner(Kind kind) {
  // Under GOTRACEBACK=crash, each other thread then adds the goroutine that it was running.
  if (kind == Kind::Thread && signalled_) {
    end_goroutine();
    in_threads_ = true;
  } else if (kind == Kind::Asleep || (kind == Kind::Signal && !std::exchange(in_threads_, false))) {
    finish();
    current_.all_asleep = kind == Kind::Asleep;
    current_.awaits_registers = signalled_ = kind == Kind::Signal;
  } else if (kind == Kind::Signal) {
    is_appendix_ = true;
  } else if (kind == Kind::Registers) {
    end_goroutine();
    current_.awaits_registers = false;
  }
}

void Reader::take_loss(std::size_t number) {
  if (profile_) {
    profile_->lose_text();
  }
  if (goroutine_ && expects_frames()) {
    goroutine_->damaged = true;
  }
  end_goroutine();
  if (current_.size() > 0 && (!signalled_ || current_.awaits_registers)) {
    current_.note_defect(fmt::format("the logger has dropped text at line {}", number));
  }
}

void Reader::end_goroutine() {
  std::optional<Printed> printed = std::exchange(goroutine_, std::nullopt);
  const bool in_frame = std::exchange(call_, std::nullopt).has_value();
  if (!printed || printed->id == 0 || (is_appendix_ && current_.has(printed->id))) {
    return;
  }
  printed->is_cut = in_frame;
  const bool is_again = current_.has(printed->id);
  if (is_printing(*printed) || (is_again && (printed->id == main_goroutine || printed->state == "running"))) {
    if (current_.size() > 0) {
      end_traceback();
    }
  } else if (is_again) {
    if (current_.mixed.empty()) {
      current_.mixed = fmt::format("goroutine {} comes a second time at line {}", printed->id, printed->line);
    }
    return;
  }
  current_.add(std::move(*printed));
}

void Reader::end_traceback() {
  signalled_ = in_threads_ = is_appendix_ = false;
  hand_over(std::exchange(current_, Traceback(names_)));
}

void Reader::end_profile() {
  if (profile_) {
    hand_over(std::move(*profile_).finish());
    profile_.reset();
  }
}

void Reader::hand_over(Traceback ended) {
  ended.close();
  has_had_dump_ |= ended.is_cut() || ended.has(main_goroutine);
  current_.follows_dump = has_had_dump_;
  if (ended.size() > 0) {
    on_traceback_(std::move(ended));
  }
}

void Reader::finish() {
  end_goroutine();
  end_traceback();
  end_profile();
}

}  // namespace chanwatch::dump
