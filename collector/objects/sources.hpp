#pragma once

#include <vector>

#include "collector/objects/types.hpp"

namespace chanwatch::objects {

// The objects that a graph is about: those that are waited on, and the guards whose state may decide a wait.
struct Sources {
  std::vector<std::uint32_t> tags;    // By object. 0 unless it is one. Those whose tags differ never share a node.
  std::vector<bool> guards;           // By object.
  std::vector<ObjectId> singled_out;  // A few of those that each kind of goroutine waits on, the rarest kinds first.
};

Lists<ObjectId> find_parents(const LiveGraph& live);  // By object, once for each link.

Sources choose_sources(const LiveGraph& live, const Lists<ObjectId>& parents, Types& types);

// The sources and all that leads to one.
struct Closure {
  std::vector<ObjectId> members;  // In order.
  // By member. Equal for those that lead to the same objects that are singled out, and seldom for others.
  std::vector<std::uint32_t> destinations;
};

Closure close_backwards(const Sources& sources, const Lists<ObjectId>& parents);

}  // namespace chanwatch::objects
