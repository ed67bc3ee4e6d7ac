#pragma once

#include <absl/container/flat_hash_set.h>

#include "static/fragments/scope/call_tree.hpp"
#include "static/fragments/scope/exposure.hpp"

namespace chanwatch::fragments {

enum class Reach : std::uint8_t {
  Inside,
  HandedUp,  // The root's caller has it too, so a wider scope may still hold all its uses.
  Lost,
};

struct Object {
  enum class Kind : std::uint8_t {
    Memory,
    Global,
    Elements,   // Of an array or slice. Its one cell holds the Memory that stands for each element.
    Map,        // Its cells are its length, a key's lanes and a value's.
    Box,        // What an interface of dynamic type `type` holds.
    Captures,   // Of a closure of `function`.
    Primitive,  // A channel's cells are a message's lanes.
    Canceller,  // The cancel function of context `parent`.
    Symbol,     // A value from outside, or read at `offset` of what `parent` refers to.
  };

  Kind kind = Kind::Memory;
  Primitive primitive = Primitive::None;
  ir::TypeId type = ir::none;
  ir::FunctionId function = ir::none;
  Spot made;
  ObjectId parent = ir::none;
  FieldKey field;  // That it lies in, if it is a part, or that a symbol was read from.
  std::vector<std::pair<std::uint32_t, NodeId>> cells;

  Reach reach = Reach::Inside;  // For a symbol, what storing through it does to an object.
  Spot escape;
  bool initialised = false;  // It is assigned before anything can read its zero value.
  bool fixed = false;        // And never again, not even by code that it escapes to.
  bool used = false;         // Some operation names this primitive.
  bool self_ending = false;  // This context can end with no help from the scope.

  // Of a symbol.
  LaneKind lane = LaneKind::Untracked;
  std::uint8_t depth = 0;
  bool many = false;      // It stands for several values in one run.
  bool steady = false;    // It is one value throughout a run.
  bool sentinel = false;  // The payload of an error that has a name, such as io.EOF.
  bool reread = false;    // Several instructions read it.
  std::uint32_t offset = 0;
};

// A scope's objects and symbols, what their cells may hold, and which of them escape.
class Heap {
 public:
  static constexpr std::int64_t longest_array = 64;
  static constexpr std::int32_t largest_map = 4;

  Heap(const CallTree& tree, Sets& sets);

  const Catalog& catalog() const { return catalog_; }
  const CallTree& tree() const { return tree_; }
  Sets& sets() const { return sets_; }
  Exposure& exposure() { return exposure_; }
  const Exposure& exposure() const { return exposure_; }

  const std::deque<Object>& objects() const { return objects_; }
  Object& operator[](ObjectId id) { return objects_[id]; }
  const Object* inside(Atom atom) const;  // The object that an atom refers to, unless that has escaped.
  std::optional<NodeId> find_cell(ObjectId object, std::uint32_t offset) const;
  bool is_written(const Object& symbol) const { return written_.contains(std::pair(symbol.parent, symbol.offset)); }

  ObjectId add_object(Object object);
  ObjectId add_storage(ir::TypeId type, Spot made, ObjectId parent = ir::none, FieldKey field = {});
  ObjectId add_elements(ir::TypeId element, Spot made);
  ObjectId add_primitive(Primitive primitive, Spot made, ir::TypeId type = ir::none);
  ObjectId global(std::int32_t id);
  NodeId cell(ObjectId object, std::uint32_t offset, Lane lane);

  Atom symbol(Spot at, LaneKind lane, Reach reach = Reach::Lost);
  Atom sentinel(std::int32_t global, Spot at);  // With no global, a context's error.
  Atom symbol_in(ObjectId object, std::uint32_t offset, Lane lane, Spot at);
  void add_symbols(Operand value, Spot at, Reach reach = Reach::Lost);

  void load(NodeId to, NodeId pointer, std::uint32_t offset, std::span<const Lane> lanes, Spot at);
  void store(NodeId pointer, std::uint32_t offset, Operand from, Spot at);
  void unbox(NodeId to, NodeId payload, ir::TypeId type, Spot at);
  void resize(NodeId map);
  NodeId elements_of(NodeId slice, Spot at);

  void lose(Operand value, Spot at, Reach reach = Reach::Lost);
  void lose_lane(NodeId node, Spot at, Reach reach = Reach::Lost);
  void escape(Atom atom, Spot at, Reach reach);

  // Each runs once the sets are complete, and makes objects escape if they turn out to be beyond the model.
  void add_late_check(std::function<void()> check) { late_checks_.push_back(std::move(check)); }
  void run_late_checks();

 private:
  const Catalog& catalog_;
  const Shapes& shapes_;
  const CallTree& tree_;
  Sets& sets_;
  Exposure exposure_{*this};
  std::deque<Object> objects_;
  absl::flat_hash_map<std::pair<ObjectId, std::uint32_t>, NodeId> cells_;
  absl::flat_hash_map<std::pair<ObjectId, std::uint32_t>, ObjectId> symbols_;
  absl::flat_hash_set<std::pair<ObjectId, std::uint32_t>> written_;  // Lanes of symbols.
  absl::flat_hash_map<std::int32_t, ObjectId> globals_;
  absl::flat_hash_map<std::int32_t, Atom> sentinels_;
  std::vector<std::function<void()>> late_checks_;
};

}  // namespace chanwatch::fragments
