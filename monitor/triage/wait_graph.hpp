#pragma once

#include "monitor/triage/details_index.hpp"

namespace chanwatch::triage {

// Whom a goroutine waits for, as far as the details say.
struct Edge {
  enum class Role : std::uint8_t { Holder, PossibleHolder, Writer, FileUser, Unlocker, Counterpart };

  const Goroutine* to = nullptr;
  Role role = Role::Holder;
  Pc at;  // Where it took the lock, or would release the wait.

  bool is_certain() const { return role == Role::Holder || role == Role::Writer || role == Role::FileUser; }
};

// The edges from one goroutine to the end.
struct Trail {
  std::vector<const Goroutine*> goroutines;
  std::vector<Edge> edges;  // As many as the goroutines if it ends in a cycle, and otherwise one fewer.

  bool is_cycle() const { return edges.size() == goroutines.size(); }
};

Trail trail_from(const DetailsIndex& index, const Goroutine& waiter);

// `count` is how many wait as its first goroutine does.
WaitChain describe_trail(const DetailsIndex& index, const Trail& trail, std::uint64_t count);

std::string describe_file(const WaitDetails::File& file);  // Such as "10.0.0.7:5432".

}  // namespace chanwatch::triage
