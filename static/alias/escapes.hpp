#pragma once

#include "static/alias/heap.hpp"

namespace chanwatch::alias {

// Takes the path of a package, or the name of a type.
inline bool is_of_protobuf(std::string_view name) { return name.starts_with("google.golang.org/protobuf/"); }

// What code beyond Go's type system can reach: reflection, unsafe, assembly and C.
//
// Each type has a pool. What escapes goes into the pool of its type, and what such code hands back may be anything in
// that pool. Escaped memory is read into and written from the pools. Reflection copies structs whole but goes no
// further than their exported fields, unless the program pries them open with unsafe.
class Escapes {
 public:
  Escapes(const ir::Program& program, Layout& layout, ConstraintGraph& graph, Heap& heap);

  void escape(NodeId value, ir::TypeId type);
  void conjure(NodeId value, ir::TypeId type);  // The value may be anything of its type that escaped.
  void escape_object(Location location, bool pried);

  void reveal_type(ir::TypeId type);  // Reflection can make values of it, so interfaces can hold them.
  void pry(ir::TypeId type);
  void pry_everything();
  void pry_messages();          // As the protobuf runtime does: its own types, and messages.
  void allow_made_functions();  // Any function that reflection hands back may be one that it made.

  NodeId channels() const { return channels_; }
  NodeId primitives() const { return primitives_; }
  NodeId closures() const { return closures_; }
  NodeId revealed() const { return revealed_; }  // One box for each revealed type that has methods.
  NodeId punned() const { return punned_; }      // Channels that may be seen as channels of another type.

 private:
  NodeId pool(ir::TypeId type);
  NodeId places(ir::TypeId type);  // The escaped locations that hold a value of the type.
  void fill_pool(ir::TypeId type, NodeId node);
  void open_fields(ir::TypeId type, bool exported);
  void share(NodeId pointer, std::uint32_t offset, ir::TypeId type);
  template <typename Flow>
  void for_each_pool(NodeId value, ir::TypeId type, Flow flow);

  const std::vector<ir::Type>& types_;
  const std::vector<ir::Selector>& selectors_;
  Layout& layout_;
  ConstraintGraph& graph_;
  Heap& heap_;
  NodeId channels_;
  NodeId primitives_;
  NodeId closures_;
  NodeId revealed_;
  NodeId punned_;
  NodeId boxes_;
  NodeId made_functions_;
  absl::flat_hash_map<std::pair<bool, ir::TypeId>, NodeId> pools_;
  absl::flat_hash_map<ir::TypeId, NodeId> places_;
  std::vector<ir::TypeId> structs_;
  std::vector<bool> is_revealed_;
  std::vector<bool> is_pried_;
  bool all_pried_ = false;
  bool messages_pried_ = false;
};

}  // namespace chanwatch::alias
