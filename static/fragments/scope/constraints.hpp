#pragma once

#include "static/fragments/scope/calls.hpp"

namespace chanwatch::fragments {

// What each instruction says of the sets of its lanes. It must last until they are solved.
class Constraints {
 public:
  Constraints(Heap& heap, CallResolver& calls)
      : catalog_(heap.catalog()),
        shapes_(catalog_.shapes()),
        tree_(heap.tree()),
        sets_(heap.sets()),
        heap_(heap),
        calls_(calls) {}

  void constrain(Spot at);

 private:
  Operand operand(Spot user, ir::ValueId id) const { return tree_.operand({user.instance, id}); }
  ir::TypeId element_of(Operand holder) const { return catalog_.type(holder.type).elem; }

  void constrain_constant(Spot at);
  void constrain_record(Spot at);
  void constrain_arithmetic(Spot at);
  void constrain_conversion(Spot at);
  void constrain_load(Spot at);
  void constrain_store(Spot at);
  void constrain_slice(Spot at);
  void constrain_assertion(Spot at);
  void constrain_select(Spot at);

  const Catalog& catalog_;
  const Shapes& shapes_;
  const CallTree& tree_;
  Sets& sets_;
  Heap& heap_;
  CallResolver& calls_;
  absl::flat_hash_map<std::string_view, std::int32_t> strings_;
};

}  // namespace chanwatch::fragments
