#pragma once

#include "collector/postmortem/dump/lines.hpp"
#include "collector/postmortem/dump/traceback.hpp"

namespace chanwatch::dump {

// The goroutine profile of debug=1. It counts the goroutines of each stack, and has no ids, states or go statements.
class Profile {
 public:
  Profile(const Line& heading, std::size_t number, Names& names);

  void take(const Line& line, std::size_t number);  // A sample, or one of its frames.
  bool is_reading() const { return counted_ < total_; }
  void lose_text();
  Traceback finish() &&;

 private:
  struct Sample {
    Printed printed;
    Address innermost;
    std::size_t hidden = 0;  // The runtime's frames, inside the first that is shown.
  };

  Address parking_address() const;

  Names& names_;
  std::size_t first_line_;
  std::uint64_t total_;
  std::uint64_t counted_ = 0;
  bool only_leaks_;
  std::size_t overfull_at_ = 0;
  std::vector<Sample> samples_;
  std::vector<Address> addresses_;  // Of the last sample.
};

}  // namespace chanwatch::dump
