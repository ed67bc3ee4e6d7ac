#pragma once

#include "static/fragments/translate/slots.hpp"
#include "static/fragments/translate/translation.hpp"
#include "static/fragments/translate/writer.hpp"

namespace chanwatch::fragments {

using Value = checker::Operand;

inline constexpr std::int32_t foreign_tag = 1;

inline Value number(std::int64_t value) { return Value::constant(value); }

// A test of outside data: the symbol, how it is compared, and with what.
using OutsideTest = std::tuple<Atom, char, Atom>;

// What each pass leaves for the next.
struct PassHistory {
  Demand demand;
  Slots slots;
  std::map<Atom, std::int32_t> tag_values;
  std::map<OutsideTest, std::set<Spot>> tests;
};

class OutsideLocks;

// What the procedures that one pass writes have in common.
struct Pass {
  const Scope& scope;
  const Precision& precision;
  const Assumptions& assumptions;
  PassHistory& history;
  OutsideLocks& locks;
  Translation translation;
  std::map<Origin, std::uint32_t> tags;
  Spot at;  // The instruction being written.
};

// Writes a procedure for one instance, or for part of one, in terms of its lanes. Reading a lane makes it wanted, and
// only what is wanted is assigned.
class Emitter : public Writer {
 public:
  Emitter(Pass& shared, InstanceId id) : pass(shared), instance(id) {}

  Pass& pass;
  const Scope& scope = pass.scope;
  const Catalog& catalog = scope.catalog();
  const Shapes& shapes = catalog.shapes();
  const Sets& sets = scope.sets();
  Demand& demand = pass.history.demand;
  const InstanceId instance;
  const ir::Function& function = scope.tree().function(instance);
  const Flow& flow = scope.flow(instance);

  const ir::Value& value(ir::ValueId id) const { return function.values[id]; }
  const ir::Type& type(ir::TypeId id) const { return catalog.type(id); }
  std::uint32_t width(ir::TypeId id) const { return shapes.width(id); }
  NodeId node(ir::ValueId id) const { return values_ + lane_starts_[id]; }
  Operand operand(ir::ValueId id) const { return {node(id), function.values[id].type}; }
  bool wants(NodeId first, std::uint32_t count = 1) const { return demand.wants(first, count); }
  bool wants_cell(NodeId pointer, std::uint32_t at) const { return demand.any_wanted(scope.cells_at(pointer, at)); }

  void set_origin(Spot at, Origin::Role role = Origin::Role::Source);  // For the steps that follow.
  checker::ProcedureId write_procedure(const std::string& name, const std::vector<NodeId>& parameters,
                                       const std::function<void(Emitter&)>& body);
  void take_parameters(const std::vector<NodeId>& parameters);
  void write_return(const ir::Value* statement, bool panicking = false);

  checker::Local local_of(NodeId lane);
  checker::Local countdown_of(BlockId header) { return countdowns_.try_emplace(header, local()).first->second; }
  std::vector<checker::Local>& iterator_of(NodeId range) { return iterators_[range]; }
  Value slot_of(const std::vector<NodeId>& cells);
  Value shared_slot(const std::string& purpose) { return number(pass.history.slots.shared_slot(purpose, demand)); }

  std::optional<Value> constant(NodeId lane);
  Value tag_value(Atom tag);
  Value count_value(ObjectId count) const;
  bool is_followed(NodeId lane) const;
  bool is_surely_unknown(ir::ValueId id) const;
  bool is_erased(NodeId lane, bool sent) const;

  Value use(NodeId lane);
  std::vector<Value> use_all(const std::vector<NodeId>& lanes);
  void assign(NodeId to, Value from);
  void copy(NodeId to, NodeId from, std::uint32_t width = 1);
  void from_outside(NodeId first, std::uint32_t width = 1);
  Value choose_flag(std::optional<OutsideTest> test);
  void make_definite(NodeId flag);  // Makes one that is unknown 0 or 1.

 private:
  NodeId values_ = scope.instances()[instance].values;
  const std::vector<std::uint32_t>& lane_starts_ = catalog.lane_starts(scope.instances()[instance].function);
  absl::flat_hash_map<NodeId, checker::Local> locals_;
  absl::flat_hash_map<NodeId, std::vector<checker::Local>> iterators_;
  absl::flat_hash_map<BlockId, checker::Local> countdowns_;  // By loop header.
};

}  // namespace chanwatch::fragments
