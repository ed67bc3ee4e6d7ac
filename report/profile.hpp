#pragma once

#include <map>
#include <unordered_map>

#include "report/finding.hpp"

namespace chanwatch {

// The goroutines as a pprof profile. Each counts once, under the surest finding that has it, or else under its group.
class Profile {
 public:
  void add(const Finding& finding);
  void add(const Unproven& group);  // After all findings, in the order of rank.
  std::string encode(std::string_view program, std::int64_t wall_time) const;

 private:
  using Key = std::pair<std::string, Certainty>;
  struct Cause {
    Kind kind = Kind::PartialDeadlock;
    std::uint64_t bytes_each = 0;
    bool lingers = false;
  };
  struct Sample {
    Key finding;
    std::vector<Position> stack;
  };

  std::map<Key, Cause> causes_;
  std::vector<Sample> samples_;
  std::vector<Unproven> groups_;                             // Each counts only those in no finding.
  std::unordered_map<GoroutineId, std::size_t> goroutines_;  // Their samples.
};

}  // namespace chanwatch
