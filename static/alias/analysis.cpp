#include "static/alias/analysis.hpp"

#include <algorithm>

#include "static/alias/built_ins.hpp"

namespace chanwatch::alias {

Analysis::Analysis(const ir::Program& program)
    : program_(program),
      layout_(program),
      heap_(program, layout_, graph_),
      escapes_(program, layout_, graph_, heap_),
      contexts_(program, layout_),
      globals_(program.globals.size()),
      panics_(graph_.add_nodes(1)) {
  add_roots();
  do {
    while (!unconstrained_.empty()) {
      const InstanceId id = unconstrained_.back();
      unconstrained_.pop_back();
      const ir::Function& function = program_.functions[instances_[id].function];
      for (ir::ValueId value = function.blocks.front().first; value < function.blocks.back().end; ++value) {
        constrain(id, value);
      }
    }
    graph_.solve();
  } while (!unconstrained_.empty());
  resolve_empty_calls();
  for (Targets& targets : targets_) {
    std::ranges::sort(targets.callees);
    targets.callees.erase(std::ranges::unique(targets.callees).begin(), targets.callees.end());
  }
}

void Analysis::add_roots() {
  for (InstanceId root = 0; root < root_count; ++root) {
    Targets& targets = targets_.emplace_back(Targets{.optional = true, .repeats = true});
    instances_.push_back({.reached = true, .calls = {{0, &targets}}});
    root_calls_.push_back(&conjured_call(&targets, root));
  }
  for (const ir::Package& package : program_.packages) {
    if (!package.opaque) {
      call_function(root_call(Initializers), package.init, 0);
    }
  }
  if (program_.main != ir::none) {
    call_function(root_call(Main), program_.main, 0);
    root_call(Main).targets->optional = root_call(Main).targets->repeats = false;
  }
  for (const ir::FunctionId function : program_.exported) {
    call_function(root_call(Main), function, 0);
  }
  for (const ir::FunctionId function : program_.foreign) {
    call_function(root_call(Foreign), function, 0);
  }
  root_call(Background).targets->callees.push_back(Foreign);
  for (const std::int32_t global : program_.exposed_globals) {
    graph_.watch(global_address(global), [this](Location variable) { escapes_.escape_object(variable, false); });
  }
}

Analysis::Call& Analysis::conjured_call(Targets* targets, InstanceId caller) {
  return add_call({.targets = targets, .caller = caller, .at = 0, .conjured = true});
}

InstanceId Analysis::instance(ir::FunctionId id, ContextId context) {
  const auto [known, added] = instance_ids_.try_emplace({id, context}, instances_.size());
  if (added) {
    const ir::Function& function = program_.functions[id];
    std::uint32_t width = 0;
    for (const ir::TypeId result : program_.types[function.signature].results) {
      width += layout_.width(result);
    }
    instances_.push_back({.function = id, .context = context, .results = graph_.add_nodes(width)});
  }
  return known->second;
}

InstanceId Analysis::find_instance(ir::FunctionId function, ContextId context) const {
  const auto known = instance_ids_.find(std::pair(function, context));
  return known != instance_ids_.end() && instances_[known->second].reached ? known->second : no_instance;
}

void Analysis::reach(InstanceId id) {
  if (!std::exchange(instances_[id].reached, true)) {
    unconstrained_.push_back(id);
  }
}

Contexts::CallSite Analysis::site(InstanceId id, ir::ValueId at) const {
  return {instances_[id].function, instances_[id].context, at};
}

// The standard library turns pointers into integers for the kernel, not to reach unexported fields.
bool Analysis::may_pry_anything(InstanceId id) {
  if (instances_[id].function == ir::none) {
    return true;
  }
  const ir::Function& function = program_.functions[instances_[id].function];
  if (function.package != ir::none && is_of_protobuf(program_.packages[function.package].path)) {
    escapes_.pry_messages();
    return false;
  }
  return program_.origin_of(function) != ir::Origin::Standard;
}

bool Analysis::is_built_in(ir::FunctionId function) const { return BuiltIns::covers(program_.functions[function]); }

void Analysis::call_function(Call& call, ir::FunctionId function, ContextId context, std::optional<Operand> receiver) {
  if (is_built_in(function)) {
    BuiltIns(*this, call, function, receiver).apply();
    return;
  }
  const InstanceId callee = instance(function, context);
  if (receiver) {
    graph_.copy(node(callee, 0), receiver->node, layout_.width(receiver->type));
  }
  if (call.bound.insert(callee).second) {
    call.targets->callees.push_back(callee);
    reach(callee);
    bind(call, callee, receiver.has_value());
  }
}

void Analysis::bind(Call& call, InstanceId callee, bool after_receiver) {
  const ir::Function& function = program_.functions[instances_[callee].function];
  const ir::ValueId first = after_receiver ? 1 : 0;
  for (ir::ValueId parameter = first; parameter < function.params; ++parameter) {
    const Operand to = operand(callee, parameter);
    if (call.conjured) {
      escapes_.conjure(to.node, to.type);
    } else if (parameter - first < std::ssize(call.arguments)) {
      const Operand from = call.arguments[parameter - first];
      graph_.copy(to.node, from.node, std::min(layout_.width(to.type), layout_.width(from.type)));
    }
  }
  const NodeId results = instances_[callee].results;
  std::uint32_t offset = 0;
  for (const ir::TypeId result : program_.types[function.signature].results) {
    if (call.conjured) {
      escapes_.escape(results == no_node ? no_node : results + offset, result);
    }
    offset += layout_.width(result);
  }
  graph_.copy(call.result.node, results, std::min(offset, layout_.width(call.result.type)));
}

void Analysis::call_value(Call& call, NodeId functions) {
  graph_.watch(functions, [this, &call](Location location) {
    const HeapObject& closure = heap_.object_at(location);
    if (closure.function != ir::none) {
      call_function(call, closure.function, closure.context);
      return;
    }
    for (const Operand& argument : call.arguments) {
      escapes_.escape(argument.node, argument.type);
    }
    escapes_.conjure(call.result.node, call.result.type);
    call.targets->callees.push_back(Reflection);
  });
}

void Analysis::call_method(Call& call, NodeId boxes, ir::SelectorId selector, ir::TypeId interface) {
  graph_.watch(boxes, [this, &call, selector, interface](Location location) {
    if (location == Heap::opaque) {
      call.targets->optional = true;
      return;
    }
    const HeapObject& box = heap_.object_at(location);
    const ir::FunctionId method = layout_.method(box.type, selector);
    if (method != ir::none && (interface == ir::none || layout_.implements(box.type, interface))) {
      call_function(call, method, contexts_.for_method(box.context, method),
                    Operand{graph_.content(location), box.type});
    }
  });
}

void Analysis::allow_reflective_calls(bool methods) {
  if (!std::exchange(reflective_calls_, true)) {
    graph_.watch(escapes_.closures(), [this](Location location) {
      if (const HeapObject& closure = heap_.object_at(location); closure.function != ir::none) {
        call_function(root_call(Reflection), closure.function, closure.context);
      }
    });
  }
  if (methods && !std::exchange(reflective_methods_, true)) {
    escapes_.allow_made_functions();
    graph_.watch(escapes_.revealed(), [this](Location location) {
      const ir::TypeId type = heap_.object_at(location).type;
      for (const auto& [selector, method] : program_.types[type].methods) {
        if (program_.selectors[selector].exported) {
          call_function(root_call(Reflection), method, 0, Operand{graph_.content(location), type});
        }
      }
    });
  }
}

// A function value with no known target is nil, unless the analysis has a gap. To be safe from such a gap, it may be
// any escaped function of its type.
void Analysis::resolve_empty_calls() {
  absl::flat_hash_map<ir::TypeId, std::vector<InstanceId>> by_signature;
  graph_.members(escapes_.closures()).for_each([&](Location location) {
    const HeapObject& closure = heap_.object_at(location);
    if (const InstanceId known = find_instance(closure.function, closure.context); known != no_instance) {
      by_signature[layout_.underlying(closure.type)].push_back(known);
    }
  });
  for (const auto& [call, signature] : dynamic_calls_) {
    if (Targets& targets = *call->targets; targets.callees.empty() && targets.effects.empty() && !targets.optional) {
      targets.callees = by_signature[layout_.underlying(signature)];
      targets.optional = true;
    }
  }
}

}  // namespace chanwatch::alias
