#pragma once

#include "monitor/triage/wait_graph.hpp"

namespace chanwatch::triage {

// What is known of a group besides its stack.
struct Signs {
  std::uint64_t count = 0;
  std::uint64_t awaited_by = 0;  // How many goroutines wait for one of its own, in a chain that is reported.
  bool is_in_chain = false;
  bool is_steady = true;  // One of them has not moved between two looks, or there has been only one look.
  std::int64_t growth = 0;
  std::uint64_t waited = 0;
  std::uint64_t siblings_elsewhere = 0;  // That were started for the same function.
  std::optional<bool> is_idle;           // By the model.
};

struct Rank {
  int score = 0;
  Unproven::Standing standing = Unproven::Standing::Idle;
  std::string reason;
};

// How likely it is to be the trouble. No name of the program's counts. docs/reference/hangs.md lists the reasons.
Rank rank_of(const DetailsIndex& index, const Goroutine& example, const Signs& signs);

// The function of the program's own that it was started for. Empty if it has only run the standard library.
std::string_view entry_of(const CodeMap& code, const std::vector<SourceFrame>& frames);

}  // namespace chanwatch::triage
