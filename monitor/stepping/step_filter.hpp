#pragma once

#include <absl/container/flat_hash_set.h>

#include "report/finding.hpp"

namespace chanwatch {

// Picks the steps that are the history of one goroutine or one channel. Gaps are part of any history once it has begun.
class StepFilter {
 public:
  struct Wanted {
    GoroutineId goroutine;
    Address address;
    Position made_at;  // Every channel that this line makes. The file may lack its directories.
  };

  explicit StepFilter(Wanted wanted) : wanted_(std::move(wanted)), channels_{wanted_.address} {}

  bool takes(const TraceStep& step);
  bool has_taken_any() const { return begun_; }

 private:
  void follow_make(const TraceStep& make);

  Wanted wanted_;
  absl::flat_hash_set<Address> channels_;
  bool begun_ = false;
  bool after_gap_ = false;
};

}  // namespace chanwatch
