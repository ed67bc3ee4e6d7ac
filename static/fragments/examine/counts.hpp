#pragma once

#include "static/fragments/settings.hpp"
#include "static/fragments/translate/translator.hpp"

namespace chanwatch::fragments {

using Counts = std::map<ObjectId, std::int32_t>;

// The values to try for a scope's counts: the numbers from outside that bound its loops, buffers and WaitGroups.
class CountRanges {
 public:
  // Where findings are looked for first. An empty collection is ordinary input, but a pool of no workers is its
  // caller's mistake, and leaves the fragment unknown.
  static constexpr CountRange lengths{0, 3};
  static constexpr CountRange numbers{1, 3};

  CountRanges(const Scope& scope, const Settings& settings)
      : scope_(scope), catalog_(scope.catalog()), settings_(settings) {}

  Counts find_counts(Translator& translator) const;  // Each at the top of its range.
  std::vector<Counts> values_of(const Counts& counts) const;
  std::optional<CountRange> given_range(ObjectId count) const;
  CountRange range_of(ObjectId count) const;
  std::int32_t lowest_of(ObjectId count) const;
  std::string name_of(ObjectId count) const;
  bool are_independent(const Counts& counts) const;

 private:
  const Scope& scope_;
  const Catalog& catalog_;
  const Settings& settings_;
};

}  // namespace chanwatch::fragments
