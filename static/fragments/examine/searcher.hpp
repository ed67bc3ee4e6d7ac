#pragma once

#include "static/fragments/cache.hpp"
#include "static/fragments/examine/counts.hpp"

namespace chanwatch::fragments {

// What the searches of one model showed.
struct Attempt {
  Answers answers;
  std::vector<Finding> findings;
  std::set<std::int32_t> large;
  std::string varying_count;  // One that the model takes to be a single number, and that may not be.
  std::uint32_t k = 0;
  bool has_counts = false;
  bool stale_ticks = false;
  bool complete = true;
  bool too_large = false;
};

// Searches the models of one scope, within the limits of its fragment. A failure becomes a finding unless its run rests
// on a choice that only the model leaves open; then the property is unknown.
class Searcher {
 public:
  using Clock = std::chrono::steady_clock;

  Searcher(const Scope& scope, const Settings& settings, Searches& searches, Fragment& fragment);
  Searcher(const Scope& scope, const Searcher& other);  // For another scope of the same fragment.

  const Scope& scope() const { return scope_; }
  const CountRanges& ranges() const { return ranges_; }
  Fragment& fragment() const { return fragment_; }
  Clock::time_point deadline() const { return deadline_; }

  Attempt attempt(const Precision& precision, std::size_t state_limit);  // For all values in the counts' ranges.
  void try_counts(Translator& translator, const Counts& counts, const Precision& precision, std::size_t state_limit,
                  Attempt& attempt);
  checker::Result search(const checker::System& system, std::size_t state_limit);
  Finding finding_of(const Translation& translation, const checker::Failure& failure) const;

 private:
  const Scope& scope_;
  const Settings& settings_;
  Searches& searches_;
  Fragment& fragment_;
  CountRanges ranges_{scope_, settings_};
  Clock::time_point deadline_;
};

bool finds_a_fault(const std::vector<Finding>& findings);

// Whether the run takes a choice that only the model's own imprecision leaves open.
bool is_doubtful(const Translation& translation, const checker::Failure& failure);

Origin origin_of(const Translation& translation, checker::StepRef step);

// Makes unknown what held in `best` and does not in the wider models, or for every value of the counts.
void widen(Searcher& searcher, Attempt& best, const Precision& exact);

// The model lets an erased loop end whenever it likes. A loop matters if liveness fails once it never does.
void judge_loops(Searcher& searcher, const Precision& precision);

}  // namespace chanwatch::fragments
