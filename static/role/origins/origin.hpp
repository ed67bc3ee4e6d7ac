#pragma once

#include <set>
#include <vector>

#include "static/role/flow.hpp"

namespace chanwatch::role {

// Into a struct or tuple, through a pointer, or out of an interface.
struct Step {
  enum class Kind : std::uint8_t { Field, Load, Unbox };

  Kind kind = Kind::Field;
  std::int32_t number = 0;  // The field or the type.

  auto operator<=>(const Step&) const = default;
};

struct Origin {
  std::vector<Site> sites;  // The instruction, after the calls that lead down to it.
  std::vector<Step> path;   // From its value to the channel, last step first.
  bool is_single = false;   // The program makes only one such.
  bool is_fresh = false;    // Each run of the instruction gives another channel.
  std::vector<Site> route;  // The queues and stored closures that have held it. A trace has these apart.

  auto operator<=>(const Origin&) const = default;
};

// One call of a role's function, which is that role in one session.
struct RoleCall {
  InstanceId root = 0;
  Site call;

  auto operator<=>(const RoleCall&) const = default;
};

// Where the channel of an operation comes from.
struct Trace {
  std::set<Origin> origins;
  // Of those that are made outside the role calls. Channels that come by different routes may be from different runs.
  std::set<std::vector<Site>> routes;
  bool is_received = false;  // In a message of the session.
  bool is_given = false;     // By the role call's caller.
  bool is_stale = false;     // It may be from an earlier round of a loop, or from outside the session.
};

// How often a call runs.
struct Runs {
  bool is_repeated = false;
  bool is_concurrent = false;  // Some of those may overlap.
  bool is_started = false;     // By a go statement.
};

}  // namespace chanwatch::role
