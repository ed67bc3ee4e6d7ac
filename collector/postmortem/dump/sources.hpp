#pragma once

#include <map>

#include "collector/postmortem/dump/reader.hpp"

namespace chanwatch::dump {

// Gives each process's lines to a reader of its own, as a log may interleave several.
//
// A prefix need not name a process. It may be on a message's first line only, or be new on every line. So a new one
// counts only once a second line has it.
class Sources {
 public:
  Sources(Names& names, std::function<void(Traceback)> on_traceback)
      : names_(names), on_traceback_(std::move(on_traceback)) {}

  void take(const Line& line, const std::string& source, std::size_t number);
  void finish();
  std::size_t size() const { return sources_.size(); }
  std::size_t open_goroutines() const { return last_ == nullptr ? 0 : last_->reader.size(); }  // Of the last to write.

 private:
  struct Source {
    Reader reader;
    std::size_t lines = 0;  // Those that named it.
  };
  struct Heading {
    Line line;
    std::string source;
    std::size_t number = 0;
  };

  Source* find(const std::string& source);
  void give(const Line& line, const std::string& source, std::size_t number);

  Names& names_;
  std::function<void(Traceback)> on_traceback_;
  std::map<std::string, Source> sources_;
  std::optional<Heading> undecided_;  // It has a new prefix, and the next line will tell whose it is.
  Source* last_ = nullptr;
  Source* unnamed_ = nullptr;  // Its prefixes never repeat, so it takes all new ones.
};

}  // namespace chanwatch::dump
