#pragma once

#include <absl/container/node_hash_map.h>

#include "monitor/instances/agenda.hpp"
#include "monitor/instances/values.hpp"
#include "static/model/model.hpp"

namespace chanwatch::instances {

using References = std::vector<Reference>;

// Memory has no types. This says where a value of some type can be, going by the sizes that Go allocates and by what
// the words hold. It may say yes wrongly, but never no.
class Typing {
 public:
  Typing(const Model& model, const ObjectGraph& graph, Agenda& agenda);

  const slice::Type& type(slice::TypeId id) const { return code_.types[id]; }
  std::uint32_t global_of(NodeId node) const { return globals_[node]; }  // slice::none unless it is one.
  bool has_no_layout(NodeId node) const;                                 // Unnamed data, or a frame with no map.

  // Each of these adds what a leaf of the type can be, if its word is this pointer. With `inexact`, the word may
  // instead be another pointer into the same object.
  void add_leaves(slice::TypeId leaf, const ObjectGraph::Pointer& pointer, bool inexact, References& found);
  void add_leaves(slice::TypeId leaf, NodeId from, const ObjectGraph::Edge& edge, References& found);
  void add_places(slice::TypeId held, const ObjectGraph::Pointer& pointer, bool inexact, References& found);

  // What the object holds, if it is small enough to be a captured variable of one leaf.
  std::span<const ObjectGraph::Edge> variable_behind(const ObjectGraph::Pointer& pointer) const;

  bool implements(slice::TypeId held, slice::TypeId interface);  // Every type implements type 0.
  bool knows(std::uint32_t name) const { return !by_name_[name].empty() || graph_.type_names[name][0] != '*'; }
  bool may_hold_function(slice::TypeId interface);  // Directly.
  slice::FunctionId method(slice::TypeId held, std::uint32_t selector) const;
  std::optional<slice::Cell> only_word(slice::TypeId held) const;  // If an interface can hold the type directly.

 private:
  // A type that may be allocated, and where another lies in it.
  struct Whole {
    slice::TypeId type;
    std::uint32_t offset;
    std::uint32_t stride;
  };

  const std::vector<Whole>& wholes(slice::TypeId shape);
  void add_starts(const ObjectGraph::Pointer& pointer, slice::TypeId whole, int depth, References& found);
  bool is_at(const Reference& start, slice::TypeId whole, int depth);
  bool admits(slice::TypeId leaf, const ObjectGraph::Pointer& pointer, int depth);
  void add_places(slice::TypeId held, const ObjectGraph::Pointer& pointer, bool inexact, int depth, References& found);
  void add_boxes(slice::TypeId held, const ObjectGraph::Pointer& pointer, bool inexact, References& found);
  std::span<const slice::TypeId> implementations(slice::TypeId interface);  // Of those that can lead anywhere.
  bool leads_on(const Reference& start, slice::TypeId whole) const;
  bool has_use(const Reference& start, std::uint32_t size) const;

  const slice::Slice& code_;
  const ObjectGraph& graph_;
  Agenda& agenda_;
  bool has_headers_;  // From Go 1.23. Go 1.22 may be built without.
  std::vector<std::uint32_t> globals_;
  std::vector<std::vector<Whole>> parents_;  // By shape.
  std::vector<std::optional<std::vector<Whole>>> wholes_;
  std::vector<slice::TypeId> boxed_;  // Those that can lead anywhere.
  std::vector<slice::TypeId> boxed_functions_;
  std::vector<std::vector<slice::TypeId>> by_name_;  // Of those, by the graph's names.
  absl::flat_hash_map<std::tuple<NodeId, std::uint32_t, slice::TypeId, int>, bool> is_at_;
  absl::flat_hash_map<std::pair<slice::TypeId, slice::TypeId>, bool> implements_;
  absl::node_hash_map<std::tuple<Reference, bool, slice::TypeId>, References> boxes_;
  absl::flat_hash_map<slice::TypeId, std::vector<slice::TypeId>> implementations_;
  std::vector<bool> is_waited_;
  std::vector<Reference> waited_;  // In the nodes with no layout.
};

}  // namespace chanwatch::instances
