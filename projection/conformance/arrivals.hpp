#pragma once

#include <map>
#include <set>

#include "projection/scribble/protocol.hpp"

namespace chanwatch::protocol {

// A message that may be on its way to a role that stands still, whether or not the role is to take it next.
struct Arrival {
  Exchange exchange;
  std::optional<Exchange> behind;  // The one that the role is to take first in that run, unless it is this.

  auto operator<=>(const Arrival&) const = default;
};

// A program that listens on several channels, or hears several senders on one, may get any of these.
class Arrivals {
 public:
  Arrivals(const Protocol& protocol, Role role, bool is_unbuffered);

  const std::set<std::pair<State, State>>& pairs() const { return pairs_; }
  const std::set<Arrival>& in(State local);  // Throws Error if the protocol is too large.

 private:
  const Protocol& protocol_;
  Role role_;
  bool is_unbuffered_;
  Effort effort_;
  std::set<std::pair<State, State>> pairs_;  // Local and global states that occur together.
  std::map<State, std::set<Arrival>> known_;
};

}  // namespace chanwatch::protocol
