#pragma once

#include <absl/container/flat_hash_map.h>

#include "static/alias/constraint_graph.hpp"
#include "static/alias/layout.hpp"

namespace chanwatch::alias {

using InstanceId = std::uint32_t;
using ContextId = std::uint32_t;  // 0 is the shared context.
inline constexpr InstanceId no_instance = ~InstanceId{0};

enum class ObjectKind : std::uint8_t {
  Memory,   // Variables and the arrays behind slices. `type` is what it holds.
  Map,      // The key's cells, then the element's.
  Channel,  // One cell that is its identity, then the element's.
  Box,      // What an interface holds. `type` is the dynamic type.
  Closure,  // `function` in `context`. With no function, a stub.
  Opaque,   // Whatever an integer, reflection or foreign code stands for.
};

// What a function value does that has no code in the program.
enum class Stub : std::uint8_t {
  Unknown,
  Inert,
  Calls,     // The functions among its arguments, which escape.
  Invokes,   // Any function or method that has escaped.
  Iterates,  // It does both, and receives from a channel that has escaped.
  Retyped,   // It is a function that a cast has given another type.
};

// Everything that one instruction makes in one context, or a global, or a summary of what reflection makes.
struct HeapObject {
  ObjectKind kind = ObjectKind::Memory;
  ir::TypeId type = ir::none;
  InstanceId maker = no_instance;
  ir::ValueId site = ir::none;
  std::int32_t global = ir::none;
  ir::FunctionId function = ir::none;
  ContextId context = 0;
  Stub stub = Stub::Unknown;
  Location first = 0;
};

class Heap {
 public:
  static constexpr Location opaque = 0;
  static constexpr Location forged = 1;  // As opaque, for a pointer that was kept where the collector does not look.
  static constexpr std::uint32_t channel_element = 1;

  Heap(const ir::Program& program, Layout& layout, ConstraintGraph& graph);

  Location add(HeapObject object);
  Location stub(Stub kind);
  std::uint32_t cells_of(const HeapObject& object) const;
  const HeapObject& object_at(Location location) const { return objects_[owners_[location]]; }
  bool holds(Location location, ir::TypeId type);        // Whether a value of the type starts there.
  bool holds_array(Location location, ir::TypeId type);  // Likewise, with no other field to run on into.
  NodeId every_value_of(ir::TypeId type);                // All the locations that hold one, now or later.

 private:
  void publish(const HeapObject& object, ir::TypeId only);

  const ir::Program& program_;
  Layout& layout_;
  ConstraintGraph& graph_;
  std::deque<HeapObject> objects_;
  std::vector<std::uint32_t> owners_;
  absl::flat_hash_map<ir::TypeId, NodeId> by_type_;
  absl::flat_hash_map<Stub, Location> stubs_;
};

}  // namespace chanwatch::alias
