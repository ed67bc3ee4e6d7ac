#pragma once

#include <cstdint>
#include <functional>
#include <map>

namespace chanwatch {

inline constexpr std::uint64_t longest_disorder = 1'000'000'000;  // Events are recorded a little after they happen.

// A trace has facts in the order in which they reached the monitor. This holds output back until nothing earlier can
// come.
class TimeOrder {
 public:
  explicit TimeOrder(bool sorts) : most_held_(sorts ? 200'000 : 0) {}

  void add(std::uint64_t time, std::function<void()> write) {
    held_.emplace_hint(held_.end(), time, std::move(write));
    while (held_.size() > most_held_ ||
           (!held_.empty() && held_.rbegin()->first - held_.begin()->first > longest_disorder)) {
      write_first();
    }
  }

  void flush() {
    while (!held_.empty()) {
      write_first();
    }
  }

 private:
  void write_first() { held_.extract(held_.begin()).mapped()(); }

  std::size_t most_held_;
  std::multimap<std::uint64_t, std::function<void()>> held_;
};

}  // namespace chanwatch
