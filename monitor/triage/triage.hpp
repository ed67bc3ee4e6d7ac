#pragma once

#include <functional>

#include "monitor/triage/ranking.hpp"

namespace chanwatch::triage {

// What only the caller knows of a goroutine. The last three are asked of one in each group.
struct History {
  std::function<bool(const Goroutine&)> is_proven;
  std::function<bool(const Goroutine&)> is_steady;
  std::function<std::uint64_t(const Goroutine&)> waited;
  std::function<std::int64_t(const Goroutine&)> count_at_first;  // Of its group. Unset if there was no earlier look.
  std::function<std::optional<bool>(const Goroutine&)> is_idle;
};

struct Triage {
  std::vector<WaitChain> chains;
  std::vector<Unproven> groups;         // With no `why`.
  std::vector<std::uint32_t> examples;  // For each group, an index into the snapshot.
};

// Says what is likeliest to be wrong with a process, of which nothing need be proved.
Triage triage(const CodeMap& code, const Snapshot& snapshot, const History& history);

// Adds the holders of its lock, and its chain. They take the place of the model's guesses.
void add_holders(Finding& finding, const DetailsIndex& index, const Goroutine& example);

void add_labels(LabelValues& values, const Labels& labels);

}  // namespace chanwatch::triage
