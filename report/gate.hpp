#pragma once

#include "report/baseline.hpp"

namespace chanwatch {

inline constexpr double least_seconds_for_pile_ups = 8;

// Which findings fail a run.
struct FailOn {
  std::set<Kind> kinds;                   // Empty for all.
  Certainty least = Certainty::Possible;  // Or any that is surer.
  bool is_default = true;

  bool has(Kind kind, Certainty certainty) const;
};

FailOn parse_fail_on(const std::vector<std::string>& words);  // Throws Error.

// Decides whether a run passes: on the findings of the chosen kinds that its baseline lacks, or that grow faster.
class Gate {
 public:
  Gate(FailOn fail_on, std::optional<Baseline> baseline)
      : fail_on_(std::move(fail_on)), baseline_(std::move(baseline)) {}

  void add(const Finding& finding, bool with_lingering = false);
  // The last counts, and what still piles up. `saw_it_all`: the watch was as long as the program's life.
  void add_ending(const Summary& summary, bool saw_it_all);

  // `doubts`: why the run may have missed something.
  GateVerdict judge(const std::optional<Work>& work, std::vector<std::string> doubts) const;
  const FailOn& fail_on() const { return fail_on_; }
  const std::optional<Baseline>& baseline() const { return baseline_; }

 private:
  bool counts_pile_ups() const;
  bool counts(const GatedFinding& finding) const;

  FailOn fail_on_;
  std::optional<Baseline> baseline_;
  std::string pile_up_doubt_;
  std::map<std::string, GatedFinding> findings_;  // By id.
};

// Whether so many in so much work is, beyond chance, a quarter or more above the baseline's rate.
bool grows_faster(std::uint64_t gained, double work, std::uint64_t baseline_gained, double baseline_work);

// Why a run of a live process saw too little for its lack of findings to count, if it did.
std::vector<std::string> doubts_of(const Summary& summary, const std::optional<Baseline>& baseline,
                                   std::optional<std::uint64_t> least_work, bool needs_work);

}  // namespace chanwatch
