#pragma once

#include "static/fragments/cache.hpp"
#include "static/fragments/translator.hpp"

namespace chanwatch::fragments {

// Decides one scope within the limits of a fragment.
//
// It tries the exact model first. One that is too large is tried with its arithmetic forgotten, which can still hold,
// and then with its large constants made small, which can only fail. A failure becomes a finding unless its run rests
// on a choice that only the model leaves open; then the property is unknown. What held must then hold in wider models,
// and for every value of the counts.
class Examiner {
 public:
  Examiner(const Scope& scope, const Settings& settings, Searches& searches, Fragment& fragment);

  void examine();

  // The exact model, with each count at the top of its range.
  checker::System system();

 private:
  using Counts = std::map<ObjectId, std::int32_t>;

  struct Attempt {
    Answers answers;
    std::vector<Finding> findings;
    std::set<std::int32_t> large;
    std::string wavering_count;  // One that the model takes to be a single number, and that may not be.
    std::uint32_t k = 0;
    bool has_counts = false;
    bool stale_ticks = false;
    bool complete = true;
    bool too_large = false;
  };

  Attempt attempt(const Precision& precision, std::size_t state_limit);
  void widen(Attempt& best, const Precision& exact);
  void confirm(Attempt& best, const Precision& wider, const std::string& doubt);
  void try_counts(Translator& translator, const Counts& counts, const Precision& precision, std::size_t state_limit,
                  Attempt& attempt);
  checker::Result search(const checker::System& system, std::size_t state_limit);
  Finding finding_of(const Translation& translation, const checker::Failure& failure) const;

  // examiner_counts.cpp
  Counts find_counts(Translator& translator) const;
  std::vector<Counts> values_of(const Counts& counts) const;
  std::optional<CountRange> given_range(ObjectId count) const;
  CountRange range_of(ObjectId count) const;
  std::int32_t lowest_of(ObjectId count) const;
  Answers answers_for_any_counts(const Precision& precision);
  std::string try_other_counts(Attempt& best, const Precision& precision);
  std::string name_of(ObjectId count) const;
  bool are_independent(const Counts& counts) const;

  // examiner_loops.cpp
  void judge_loops(const Precision& precision);

  const Scope& scope_;
  const Catalog& catalog_;
  const Settings& settings_;
  Searches& searches_;
  Fragment& fragment_;
  std::chrono::steady_clock::time_point deadline_;
};

// Whether the run takes a choice that only the model's own imprecision leaves open.
bool is_doubtful(const Translation& translation, const checker::Failure& failure);

Origin origin_of(const Translation& translation, checker::StepRef step);

}  // namespace chanwatch::fragments
