#include "static/fragments/scope/call_tree.hpp"

namespace chanwatch::fragments {

using ir::CallMode;

InstanceId CallTree::add(ir::FunctionId id, Spot caller, CallMode mode) {
  const ir::Function& body = catalog_.function(id);
  Instance instance{.function = id, .caller = caller, .mode = mode, .values = static_cast<NodeId>(sets_.size())};
  for (const ir::Value& value : body.values) {
    value.op == ir::Op::Range ? sets_.add_node(LaneKind::Length) : sets_.add_nodes(catalog_.shapes().lanes(value.type));
  }
  instance.results = sets_.size();
  for (const ir::TypeId result : catalog_.type(body.signature).results) {
    sets_.add_nodes(catalog_.shapes().lanes(result));
  }
  instance.result_count = sets_.size() - instance.results;
  instance.unwinds = instance.catches =
      (!catalog_.is_standard(id) && catalog_.catches(id)) || (request_.recovered && caller.instance == ir::none);
  if (caller.instance != ir::none) {
    const Instance& outer = instances_[caller.instance];
    instance.depth = outer.depth + 1;
    instance.spawned = outer.spawned || mode == CallMode::Go;
    instance.repeats = repeats(caller);
    // A deferred call that recovers is not taken to recover from its own panic.
    const bool passes_up =
        outer.caller.instance != ir::none && outer.mode != CallMode::Go && instances_[outer.caller.instance].unwinds;
    const bool is_caught = mode == CallMode::Call || (mode == CallMode::Defer && (passes_up || !catalog_.recovers(id)));
    instance.unwinds = instance.unwinds || (outer.unwinds && is_caught);
  }
  if (!instance.unwinds && request_.dying.contains(id)) {
    instance.unwinds = instance.catches = instance.dies = true;
  }
  instances_.push_back(instance);
  return static_cast<InstanceId>(instances_.size()) - 1;
}

NodeId CallTree::node(Spot spot) const {
  return instances_[spot.instance].values + catalog_.lane_starts(instances_[spot.instance].function)[spot.value];
}

void CallTree::set_recovered(InstanceId id) {
  instances_[id].catches = instances_[id].unwinds = true;
  instances_[id].dies = false;
}

bool CallTree::repeats(Spot spot) const {
  const Instance& instance = instances_[spot.instance];
  const BlockId block = block_of(function(spot.instance), spot.value);
  return instance.repeats || (block != ir::none && catalog_.flow(instance.function)[block].repeats);
}

}  // namespace chanwatch::fragments
