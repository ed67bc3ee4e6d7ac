#pragma once

#include "static/fragments/scope/calls.hpp"

namespace chanwatch::fragments {

// What each instruction says of the sets of its lanes. It must last until they are solved.
class Constraints {
 public:
  Constraints(Heap& heap, CallResolver& calls) : heap_(heap), calls_(calls) {}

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

  Heap& heap_;
  CallResolver& calls_;
  const Catalog& catalog_ = heap_.catalog();
  const Shapes& shapes_ = catalog_.shapes();
  const CallTree& tree_ = heap_.tree();
  Sets& sets_ = heap_.sets();
  absl::flat_hash_map<std::string_view, std::int32_t> strings_;
};

}  // namespace chanwatch::fragments
