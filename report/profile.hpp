#pragma once

#include <map>
#include <unordered_map>

#include "report/finding.hpp"

namespace chanwatch {

// The stuck goroutines as a pprof profile. Each counts once, under the surest finding that has it.
class Profile {
 public:
  void add(const Finding& finding);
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
  std::unordered_map<GoroutineId, std::size_t> goroutines_;  // Their samples.
};

}  // namespace chanwatch
