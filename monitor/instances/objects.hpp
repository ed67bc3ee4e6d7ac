#pragma once

#include "monitor/instances/typing.hpp"

namespace chanwatch::instances {

// All that memory may hold from now on: what the graph shows, and what the stores that were reached may put there.
//
// An object that is not followed has no pointer to one that is, as the graph is closed backwards. So all of them
// together need only one cell for each key, for what is stored later. An object that goes where we cannot follow is
// lost: it becomes one of those others, with all that it leads to. One that only escapes to reflection is both followed
// and one of the others.
class Objects {
 public:
  // A constant, or the state of a lock, on which the analysis has relied.
  struct Guard {
    Reference place;
    std::uint32_t size = 0;
    slice::Step step = 0;
  };
  using Loss = std::function<void(NodeId)>;
  using Escape = std::function<void(Value, slice::TypeId)>;     // Of a leaf that is stored where reflection can get it.
  using Lines = std::optional<std::span<const std::uint32_t>>;  // Where inlined functions start, if that is known.
  using Frame = std::function<Value(slice::TypeId)>;            // What a leaf of a type may be.

  Objects(const slice::Slice& code, const ObjectGraph& graph, Typing& typing, Sets& sets, Agenda& agenda, Loss on_loss,
          Escape on_escape);

  bool exists(NodeId node) const { return node < graph_.nodes.size(); }
  bool is_lost(NodeId node) const { return objects_[node].lost; }
  bool is_vague(NodeId node) const { return objects_[node].vague; }  // It is one of the others too.
  // Its locks and flags may be used in ways that no reference shows.
  bool is_out_of_sight(NodeId node) const { return objects_[node].lost || objects_[node].escaped; }
  void watch(NodeId node) { agenda_.watch(objects_[node].watchers); }
  void wake(NodeId node) { agenda_.wake(objects_[node].watchers); }
  Value followed(Value value);  // With what has been lost as one of the others.

  // The object that a step makes from these values, which is followed only if one of them is.
  Value make(slice::Step step, std::uint32_t size, std::span<const slice::CellId> cells, std::span<const Value> values);
  Value make_closure(slice::Step step, slice::FunctionId function, std::span<const Value> captures);
  slice::FunctionId function_of(NodeId node) const { return objects_[node].function; }
  Value capture(NodeId closure, std::uint32_t index);
  // Stands for the variables and closures that the compiler has kept in a frame, with no address.
  NodeId add_frame(Frame leaves, ObjectGraph::Pointers held, Lines inlined);
  bool is_frame(NodeId node) const { return objects_[node].frame != slice::none; }
  Value leaf_in_frame(NodeId node, slice::TypeId type) { return frames_[objects_[node].frame].leaves(type); }
  Value inside_frame(NodeId node, slice::TypeId type);  // A leaf in one of the objects that it points at.
  bool may_inline(NodeId frame, std::uint32_t line) const;

  Value offset(Value address, std::uint32_t by, std::uint32_t stride);
  Value load(Value address, const slice::Cell& cell, slice::Step step = slice::none);
  Value load_own(const Reference& base, const slice::Cell& cell);  // Less what it has only as one of the others.
  void store(Value address, const slice::Cell& cell, Value value, bool shared);
  void overwrite(const Reference& place, std::uint32_t size);
  bool is_overwritten(const Reference& place, std::uint32_t size) const;
  void note_escape(NodeId node);
  void lose(Value value);
  void lose(NodeId node);
  // An interface that points at one number gives no more than that away. False for any other reference.
  bool give_up_number(const Reference& box, bool is_guess = false);

  // By node, what may lead straight to it at any time, given what does now.
  std::vector<std::vector<NodeId>> holders(std::vector<std::vector<NodeId>> now) const;

  // The nodes in which Go's runtime keeps a map's keys and elements.
  std::vector<NodeId> storage_of(NodeId map, slice::TypeId type) const;

  void note_guard(const Guard& guard);
  const std::vector<Guard>& guards() const { return guards_; }

 private:
  struct Entry {
    slice::Cell cell;  // From the start of the object.
    Value value;
    bool is_first = false;  // The object is made with it.
  };
  struct Object {
    bool lost = false;
    bool vague = false;
    bool escaped = false;
    bool may_lend_numbers = false;  // A frame may have a pointer to any of its numbers whose address is ever taken.
    std::uint32_t size = 0;
    NodeId origin = 0;  // The node of the graph that it was first made to lead to.
    slice::FunctionId function = slice::none;
    std::uint32_t frame = slice::none;
    std::vector<Entry> entries;
    std::vector<std::pair<Reference, std::uint32_t>> overwritten;
    Watchers watchers;
  };
  struct FrameRecord {
    Frame leaves;
    ObjectGraph::Pointers held;
    Lines inlined;
  };
  struct Elsewhere {
    std::vector<std::pair<slice::Run, Value>> by_makers;
    Watchers watchers;
  };

  NodeId fresh(slice::Step step, std::uint32_t size, std::span<const Value> values);
  void add_entry(NodeId node, const slice::Cell& cell, Value value, bool is_first);
  Value load_elsewhere(const slice::Cell& cell);
  Value load_at(const Reference& base, const slice::Cell& cell, slice::Step step);
  Value load_scalar(const Reference& place, const slice::Cell& cell, slice::Step step);
  Value read_word(const Reference& place, const slice::Cell& cell);
  Value read_behind(const Reference& place, const slice::Cell& cell);
  void add_kept(const Reference& place, std::uint32_t size, References& found);

  const slice::Slice& code_;
  const ObjectGraph& graph_;
  Typing& typing_;
  Sets& sets_;
  Agenda& agenda_;
  Loss on_loss_;
  Escape on_escape_;
  std::deque<Object> objects_;
  std::deque<FrameRecord> frames_;
  std::vector<Elsewhere> elsewhere_;  // By key.
  absl::flat_hash_map<std::pair<slice::Step, NodeId>, NodeId> fresh_;
  absl::flat_hash_map<std::tuple<Reference, slice::TypeId, std::uint32_t, slice::TypeId>, Value> read_;
  std::vector<Guard> guards_;
};

}  // namespace chanwatch::instances
