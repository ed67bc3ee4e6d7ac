#pragma once

#include <vector>

#include "collector/objects/sources.hpp"

namespace chanwatch::objects {

// The objects of the graph, sorted into those that lie alike. Each colour becomes a node.
//
// Members of one colour agree in kind, size, code, having pointers, being a guard and whether they could be a channel.
// They lead to the same objects that are singled out, so that sharing a node makes no new way to one of those.
// Their arcs are compared only by hash and to some depth, so nothing may assume that those agree.
class Colouring {
 public:
  using Member = std::uint32_t;  // Into `members`.

  struct Arc {
    std::uint32_t offset = 0;
    Member to = 0;
    std::uint32_t to_offset = 0;
    std::uint32_t type = 0;
    bool doubtful = false;
  };

  Colouring(const LiveGraph& live, const Sources& sources, Closure closure, Types& types);

  // Too large, or too shapeless, for it to matter where each of its pointers is.
  bool is_loose(Member member) const { return loose_[member]; }

  // The node is no_node if the place is outside the graph.
  ObjectGraph::Pointer pointer_to(LiveGraph::Place place) const;

  std::vector<ObjectId> members;
  Lists<Arc> arcs;                           // By member, in order of offset.
  std::vector<ObjectGraph::NodeId> colours;  // By member. They are numbered in the order of their first members.
  std::uint32_t count = 0;                   // Of colours.

 private:
  void add_arcs(ObjectId id, Types& types);
  void colour_by_looks(const Sources& sources, std::span<const std::uint32_t> destinations, Types& types);
  bool refine(std::uint32_t most);
  std::uint64_t signature(Member member);

  const LiveGraph& live_;
  std::vector<Member> member_of_;  // By object, or no_object.
  std::vector<bool> loose_;
  std::vector<std::uint64_t> hashes_;  // Scratch.
};

}  // namespace chanwatch::objects
