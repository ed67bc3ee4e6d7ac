#pragma once

#include "static/alias/heap.hpp"

namespace chanwatch::alias {

// Takes the path of a package, or the name of a type.
inline bool is_of_protobuf(std::string_view name) {
  return name.starts_with("google.golang.org/protobuf/") || name.starts_with("github.com/gogo/protobuf/") ||
         name.starts_with("github.com/golang/protobuf/");
}

// What code beyond Go's type system can reach: reflection, unsafe, assembly and C.
//
// Each type has a pool. What escapes goes into the pool of its type, and what such code hands back may be anything in
// that pool. Escaped memory is read into and written from the pools. Reflection copies structs whole but goes no
// further than their exported fields, unless the program exposes the rest with unsafe.
//
// What is exposed may also be seen as another type: a channel as any exposed channel, a primitive as any exposed
// primitive, and a function as any exposed function.
class Escapes {
 public:
  Escapes(const ir::Program& program, Layout& layout, ConstraintGraph& graph, Heap& heap);

  void escape(NodeId value, ir::TypeId type);
  void take_escaped(NodeId value, ir::TypeId type);  // The value may be anything of its type that escaped.
  void point_at_escaped(NodeId pointer, ir::TypeId pointee);
  void escape_object(Location location, bool exposed);

  void reveal_type(ir::TypeId type);  // Reflection can make values of it, so interfaces can hold them.
  void reveal_every_part();           // Also the types of unexported fields, and those that methods take and return.
  void allow_made_functions();        // Any function that reflection hands back may be one that it made.

  void expose(ir::TypeId type) { open(type, Depth::Exposed); }
  void expose_messages();    // As the protobuf runtime does: its own types and messages, each as what it is.
  void expose_everything();  // A value of an exposed type may then be anything that has escaped.
  void retype_everything();  // And so may a value of any type that has escaped.

  // A cast of a pointer to plain data may lead to the rest of these objects.
  void note_interior_cast(NodeId objects) { graph_.copy(interior_casts_, objects); }
  void expose_interior_casts();  // As some cast does lead from such a pointer to more than plain data.

  void overwrite(NodeId pointer, ir::TypeId type);  // Something assigns to the value there, state and all.
  void overwrite_everything();
  void overwrite_arrays();  // The elements of every array type that reflection can find.

  void forge_pointers();  // Any unsafe pointer that comes back may be Heap::forged.
  void hide(ir::TypeId type) { graph_.copy(hidden_, places(type)); }
  void hide_contents(Location from);  // What the rest of that object points at.
  void hide_everything();
  void hide_objects(NodeId objects) { graph_.copy(hidden_, objects); }
  void give_addresses();  // Reflection gives the program the address of anything that has escaped.

  NodeId channels() const { return channels_; }
  NodeId primitives() const { return primitives_; }
  NodeId closures() const { return closures_; }
  NodeId revealed() const { return revealed_; }  // One box for each revealed type that has methods.
  NodeId retyped_channels() const { return retyped_channels_; }
  NodeId retyped_primitives() const { return retyped_primitives_; }
  NodeId exposed_closures() const { return exposed_closures_; }
  NodeId addressed_channels() const { return addressed_channels_; }  // Foreign code may be given these as integers.
  NodeId addressed_primitives() const { return addressed_primitives_; }
  NodeId hidden() const { return hidden_; }  // What a forged pointer may point at.

  // The objects that a cast may reach from a pointer to their plain data.
  NodeId reached_from_inside() const { return interior_casts_exposed_ ? interior_casts_ : no_node; }

  // These need the solved graph.
  bool is_revealed(ir::TypeId type) const { return is_revealed_[type]; }
  bool is_exposed(ir::TypeId type) const { return all_exposed_ || depths_[layout_.underlying(type)] == Depth::Exposed; }
  SparseSet escaped_objects() const;                  // The first location of each.
  SparseSet shared_cells() const;                     // Those that such code can read or write one at a time.
  SparseSet with_retyped(SparseSet locations) const;  // Adds the channels or primitives that these may really be.
  bool is_overwritten(Location location) const { return graph_.members(overwritten_).contains(location); }

 private:
  enum class Depth : std::uint8_t { Closed, Open, Exposed };

  void open(ir::TypeId type, Depth depth);
  void reveal_parts(ir::TypeId type);
  void overwrite_if_array(ir::TypeId type);
  ir::TypeId without_tags(ir::TypeId type);  // One underlying type for all that convert to each other.
  NodeId pool(ir::TypeId type);
  NodeId places(ir::TypeId type);  // The escaped locations that hold a value of the type.
  void fill_pool(ir::TypeId type, NodeId node);
  void open_fields(ir::TypeId type, bool exported);
  void share(NodeId pointer, std::uint32_t offset, ir::TypeId type);
  template <typename Flow>
  void for_each_pool(NodeId value, ir::TypeId type, Flow flow);

  const ir::Program& program_;
  const std::vector<ir::Type>& types_;
  Layout& layout_;
  ConstraintGraph& graph_;
  Heap& heap_;
  NodeId channels_ = graph_.add_nodes(1);
  NodeId primitives_ = graph_.add_nodes(1);
  NodeId closures_ = graph_.add_nodes(1);
  NodeId revealed_ = graph_.add_nodes(1);
  NodeId boxes_ = graph_.add_nodes(1);
  NodeId made_functions_ = graph_.add_nodes(1);
  NodeId exposed_channels_ = graph_.add_nodes(1);
  NodeId exposed_primitives_ = graph_.add_nodes(1);
  NodeId exposed_closures_ = graph_.add_nodes(1);
  NodeId retyped_channels_ = graph_.add_nodes(1);    // Each may be any of the exposed ones.
  NodeId retyped_primitives_ = graph_.add_nodes(1);  // Likewise, for the summaries among them.
  NodeId interior_casts_ = graph_.add_nodes(1);
  NodeId overwritten_ = graph_.add_nodes(1);
  NodeId hidden_ = graph_.add_nodes(1);
  NodeId forged_ = graph_.add_nodes(1);
  NodeId addressed_channels_ = graph_.add_nodes(1);
  NodeId addressed_primitives_ = graph_.add_nodes(1);
  absl::flat_hash_map<std::pair<bool, ir::TypeId>, NodeId> pools_;
  absl::flat_hash_map<ir::TypeId, NodeId> places_;
  std::vector<ir::TypeId> structs_;
  absl::flat_hash_map<std::string_view, std::vector<ir::TypeId>> by_first_field_;
  std::vector<bool> is_revealed_;
  std::vector<Depth> depths_;
  bool every_part_revealed_ = false;
  bool interior_casts_exposed_ = false;
  bool all_overwritten_ = false;
  bool arrays_overwritten_ = false;
  bool all_exposed_ = false;
  bool messages_exposed_ = false;
};

}  // namespace chanwatch::alias
