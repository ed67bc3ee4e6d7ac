#pragma once

#include <absl/container/flat_hash_set.h>

#include "monitor/instances/objects.hpp"

namespace chanwatch::instances {

// What the instructions that only move data do.
class Evaluator {
 public:
  Evaluator(const slice::Slice& code, const ObjectGraph& graph, Typing& typing, Sets& sets, Objects& objects,
            Agenda& agenda);

  static bool handles(slice::Op op) {
    return op <= slice::Op::Binary || (op >= slice::Op::Lose && op <= slice::Op::Recall);
  }
  // An empty result means that the instruction cannot get through with these uses.
  Values apply(const slice::Function& function, slice::Step step, std::span<const Value> uses);

  Values unbox(const Reference& box);
  Values unbox_other(slice::TypeId type);  // From an interface that is not followed.

  // Any reflection may get the value, which is a leaf of that type. With type 0, only its interfaces have a known type.
  void escape(Value value, slice::TypeId type = 0);

  // Whether a value of the function is in memory, or is made by code that has been reached.
  bool exists(slice::FunctionId function);
  void note_existing(slice::FunctionId function);

 private:
  struct Pool {
    Value boxes{};
    Watchers watchers;
  };

  Value compare(slice::Operator op, Value left, Value right) const;
  Value box(slice::Step step, slice::TypeId type, std::span<const Value> leaves);
  Values assert_type(const slice::Instruction& at, Value interface);
  Value assigned(slice::TypeId leaf);

  // escapes.cpp
  void escape_box(const Reference& box);
  void escape_place(const Reference& place, slice::TypeId type);
  void escape_exported(const Reference& place, slice::TypeId type, int depth);

  // reflection.cpp
  void reveal_box(const Reference& box, slice::Reflection how);
  void reveal_leaf(Value value, slice::TypeId type, slice::Reflection how);
  void reveal_place(const Reference& place, slice::TypeId type, slice::Reflection how);
  void read_place(const Reference& place, slice::TypeId type, slice::Reflection how);
  void read_map(const Reference& map, slice::TypeId type, slice::Reflection how);
  void swap_elements(const Reference& box);
  void offer_parts(const Reference& box, slice::Reflection how);
  void offer(const Reference& box, slice::Reflection how);

  const slice::Slice& code_;
  Typing& typing_;
  Sets& sets_;
  Objects& objects_;
  Agenda& agenda_;
  absl::flat_hash_map<std::uint32_t, NodeId> variables_;
  std::vector<bool> existing_;
  absl::flat_hash_map<slice::FunctionId, Watchers> existence_watchers_;
  Pool revealed_;
  Pool assignable_;
  absl::flat_hash_set<std::tuple<Reference, slice::TypeId, slice::Reflection>> places_revealed_;
};

}  // namespace chanwatch::instances
