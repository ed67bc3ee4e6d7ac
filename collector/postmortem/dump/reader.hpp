#pragma once

#include <functional>

#include "collector/postmortem/dump/profile.hpp"

namespace chanwatch::dump {

// Finds the tracebacks among the lines of one process.
class Reader {
 public:
  Reader(Names& names, std::function<void(Traceback)> on_traceback)
      : names_(names), on_traceback_(std::move(on_traceback)), current_(names) {}

  void take(const Line& line, std::size_t number);
  void finish();
  bool expects_frames() const;
  std::size_t size() const { return current_.size(); }

 private:
  struct Call {
    std::string_view function;
    bool inlined = false;
    bool is_creator = false;
    Address receiver;
  };

  void take_call(const Line& line, std::size_t number);
  void take_location(const Line& line);
  void take_banner(Line::Kind kind);
  void take_loss(std::size_t number);
  void end_goroutine();
  void end_traceback();
  void end_profile();
  void hand_over(Traceback ended);

  Names& names_;
  std::function<void(Traceback)> on_traceback_;
  Traceback current_;
  std::optional<Profile> profile_;
  std::optional<Printed> goroutine_;
  std::optional<Call> call_;  // Its location is yet to come.
  bool has_had_dump_ = false;
  bool has_offsets_ = false;
  bool indents_ = false;
  bool in_ancestors_ = false;
  bool signalled_ = false;
  bool in_threads_ = false;
  bool is_appendix_ = false;
};

}  // namespace chanwatch::dump
