#include "static/alias/analysis.hpp"

#include <algorithm>

#include "static/alias/built_ins.hpp"
#include "static/alias/casts.hpp"

namespace chanwatch::alias {
namespace {

std::vector<stdlib::Function> look_up_functions(const ir::Program& program) {
  std::vector<stdlib::Function> library;
  library.reserve(program.functions.size());
  for (const ir::Function& function : program.functions) {
    library.push_back(stdlib::lookup(program, function));
  }
  return library;
}

}  // namespace

Analysis::Analysis(const ir::Program& program)
    : program_(program), library_(look_up_functions(program)), globals_(program.globals.size()) {
  for (ir::FunctionId id = 0; id < std::ssize(program.functions); ++id) {
    built_in_.push_back(BuiltIns::replace(program.functions[id], library_[id]));
  }
  for (ir::TypeId id = 0; id < std::ssize(program.types); ++id) {
    if (program.types[id].kind == ir::TypeKind::Interface &&
        stdlib::type_of(program, id) == stdlib::Type::ReflectType) {
      for (const auto& [selector, none] : program.types[id].methods) {
        type_methods_.insert(selector);
      }
    }
  }
  add_roots();
  do {
    while (!unconstrained_.empty()) {
      const InstanceId id = unconstrained_.back();
      unconstrained_.pop_back();
      const ir::Function& function = program_.functions[instances_[id].function];
      for (ir::ValueId value = function.blocks.front().first; value < function.blocks.back().end; ++value) {
        constrain(id, value);
      }
      Casts(*this, id).note_inner_pointers();
      Casts(*this, id).note_uses_of_code();
    }
    graph_.solve();
  } while (!unconstrained_.empty());
  resolve_empty_calls();
  let_background_arm_timers();
  for (Targets& targets : targets_) {
    // Elsewhere, no object means an unknown one.
    std::erase_if(targets.effects, [&](const Effect& effect) {
      const std::array as_integers{escapes_.retyped_channels(), escapes_.retyped_primitives(),
                                   escapes_.addressed_channels(), escapes_.addressed_primitives()};
      return std::ranges::count(as_integers, effect.objects) > 0 && graph_.members(effect.objects).empty();
    });
    std::ranges::sort(targets.callees);
    targets.callees.erase(std::ranges::unique(targets.callees).begin(), targets.callees.end());
  }
}

void Analysis::add_roots() {
  for (InstanceId root = 0; root < root_count; ++root) {
    Targets& targets = targets_.emplace_back(Targets{.optional = true, .repeats = true});
    instances_.push_back({.reached = true, .calls = {{0, &targets}}});
    root_calls_.push_back(&external_call(&targets, root));
  }
  escape_foreign_globals();
  root_call(Foreign).exposes = root_call(Retyped).exposes = true;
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
}

// Assembly may use these at any call, and go:linkname gives one variable several names, each with a type of its own.
void Analysis::escape_foreign_globals() {
  has_foreign_globals_ = std::ranges::any_of(program_.exposed_globals, [&](std::int32_t id) {
    const ir::Global& global = program_.globals[id];
    return program_.packages[global.package].origin != ir::Origin::Standard && layout_.is_active(global.type);
  });
  if (has_foreign_globals_) {
    call_retyped(*root_call(Background).targets);
  }
  for (const std::int32_t global : program_.exposed_globals) {
    graph_.watch(global_address(global), [this](Location variable) { escapes_.escape_object(variable, false); });
    if (has_foreign_globals_) {
      escapes_.expose(program_.globals[global].type);
      escapes_.point_at_escaped(global_address(global), program_.globals[global].type);
    }
  }
}

// The prover counts on timers only while one is pending or a goroutine is live. A finalizer or a call from C is
// neither.
void Analysis::let_background_arm_timers() {
  std::vector<bool> seen(instances_.size());
  for (std::vector<InstanceId> open{Background}; !open.empty();) {
    const InstanceId id = open.back();
    open.pop_back();
    if (arming_.contains(id)) {
      root_call(Background).targets->callees.push_back(Timers);
      return;
    }
    for (const auto& [at, targets] : instances_[id].calls) {
      for (const InstanceId callee : targets->callees) {
        if (!seen[callee]) {
          seen[callee] = true;
          open.push_back(callee);
        }
      }
    }
  }
}

Analysis::Call& Analysis::external_call(Targets* targets, InstanceId caller) {
  return add_call({.targets = targets, .caller = caller, .at = 0, .external = true});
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
bool Analysis::may_expose_anything(InstanceId id) {
  if (instances_[id].function == ir::none) {
    return true;
  }
  const ir::Function& function = program_.functions[instances_[id].function];
  if (function.package != ir::none && is_of_protobuf(program_.packages[function.package].path)) {
    escapes_.expose_messages();
    return false;
  }
  // A method value's wrapper is in the method's package, whoever takes it.
  return program_.origin_of(function) != ir::Origin::Standard || function.name.find('$') != std::string::npos;
}

void Analysis::call_function(Call& call, ir::FunctionId function, ContextId context, std::optional<Operand> receiver) {
  // A name that is linked to a function of the same type, as mime/multipart has, is only another name for it.
  if (const ir::Function& named = program_.functions[function];
      named.link != ir::none && !library_[function].is_listed &&
      named.signature == program_.functions[named.link].signature &&
      named.params == program_.functions[named.link].params && !is_built_in(named.link)) {
    function = named.link;
  }
  if (is_built_in(function)) {
    if (std::ranges::count(call.targets->built_ins, function) == 0) {
      call.targets->built_ins.push_back(function);
    }
    BuiltIns(*this, call, function, receiver).apply(library_[function]);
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
    if (call.external) {
      escapes_.take_escaped(to.node, to.type);
      if (call.exposes) {
        escapes_.expose(to.type);
      }
    } else if (parameter - first < std::ssize(call.arguments)) {
      const Operand from = call.arguments[parameter - first];
      graph_.copy(to.node, from.node, std::min(layout_.width(to.type), layout_.width(from.type)));
    }
  }
  const NodeId results = instances_[callee].results;
  std::uint32_t offset = 0;
  for (const ir::TypeId result : program_.types[function.signature].results) {
    if (call.external) {
      escapes_.escape(results == no_node ? no_node : results + offset, result);
    }
    if (call.exposes) {
      escapes_.expose(result);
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
    } else {
      BuiltIns(*this, call).apply(closure.stub);
    }
  });
}

void Analysis::call_method(Call& call, NodeId boxes, ir::SelectorId selector, ir::TypeId interface) {
  graph_.watch(boxes, [this, &call, selector, interface](Location location) {
    if (location == Heap::opaque) {
      call_unknown_method(call, selector);
      return;
    }
    const HeapObject& box = heap_.object_at(location);
    const ir::FunctionId method = ir::method_of(program_, box.type, selector);
    if (method != ir::none && (interface == ir::none || ir::implements(program_, box.type, interface))) {
      call_function(call, method, contexts_.for_method(box.context, method),
                    Operand{graph_.content(location), box.type});
    }
  });
}

// The receiver came from reflection or a cast. The types that it may have are mostly among the boxes beside it.
void Analysis::call_unknown_method(Call& call, ir::SelectorId selector) {
  call.targets->optional = true;
  if (type_methods_.contains(selector)) {
    call_type_method(call, selector);
  }
  call_method(call, embedded_boxes_, selector);
  graph_.watch(methods_renamed_, [this, &call](Location) { BuiltIns(*this, call).apply(Stub::Retyped); });
}

void Analysis::call_type_method(Call& call, ir::SelectorId selector) {
  call.targets->opaque = true;
  BuiltIns(*this, call).apply(stdlib::method(stdlib::Type::ReflectType, program_.selectors[selector].name));
}

void Analysis::call_retyped(Targets& targets) {
  targets.callees.push_back(Retyped);
  if (std::exchange(retyped_calls_, true)) {
    return;
  }
  call_value(root_call(Retyped), escapes_.exposed_closures());
  graph_.watch(retyped_boxes_, [this](Location location) {
    if (const ir::TypeId type = heap_.object_at(location).type; type != ir::none) {
      for (const auto& [selector, method] : program_.types[type].methods) {
        call_function(root_call(Retyped), method, 0, Operand{graph_.content(location), type});
      }
    }
  });
}

// Foreign code may call any function or method that it can find in what it is given, at once or later.
void Analysis::call_all_within(Targets& targets, Operand given) {
  const auto call = [this, &targets] {
    call_retyped(targets);
    call_retyped(*root_call(Background).targets);
  };
  const ir::TypeKind kind = program_.types[given.type].kind;
  if (kind == ir::TypeKind::Unsafe) {
    graph_.watch(given.node, [this, call](Location location) {
      if (layout_.is_active(heap_.object_at(location).type)) {
        call();
      }
    });
  } else if (kind != ir::TypeKind::Func && layout_.is_active(given.type)) {
    call();
    for (const Layout::Part& part : layout_.parts(given.type)) {
      if (given.node != no_node && program_.types[part.type].kind == ir::TypeKind::Interface) {
        graph_.copy(retyped_boxes_, given.node + part.offset);
      }
    }
  }
}

// With all that it holds or points at, whatever its type says.
void Analysis::expose(Operand given) {
  escapes_.expose(given.type);
  if (given.node == no_node) {
    return;
  }
  for (const Layout::Part& part : layout_.parts(given.type)) {
    const ir::TypeKind kind = program_.types[part.type].kind;
    if (kind == ir::TypeKind::Unsafe) {
      graph_.watch(given.node + part.offset, [this](Location location) { escapes_.escape_object(location, true); });
    } else if (kind == ir::TypeKind::Interface) {
      graph_.watch(given.node + part.offset, [this](Location box) { escapes_.expose(heap_.object_at(box).type); });
    }
  }
}

std::vector<Analysis::Operand> Analysis::captures_of(Location location) {
  std::vector<Operand> captures;
  if (const HeapObject& closure = heap_.object_at(location); closure.function != ir::none) {
    const ir::Function& function = program_.functions[closure.function];
    captures.reserve(function.captures);
    for (ir::ValueId value = function.params; value < function.params + function.captures; ++value) {
      captures.push_back(operand(instance(closure.function, closure.context), value));
    }
  }
  return captures;
}

SparseSet Analysis::find_behind(NodeId start) {
  absl::flat_hash_set<Location> objects;
  absl::flat_hash_set<NodeId> seen;
  SparseSet found;
  for (std::vector<NodeId> open{start}; !open.empty();) {
    const NodeId node = graph_.representative(open.back());
    open.pop_back();
    if (!seen.insert(node).second) {
      continue;
    }
    SparseSet(graph_.members(node)).for_each([&](Location location) {
      const HeapObject& object = heap_.object_at(location);
      if (!objects.insert(object.first).second) {
        return;
      }
      for (Location cell = object.first; cell < object.first + heap_.cells_of(object); ++cell) {
        found.unite(SparseSet(cell));
        open.push_back(graph_.content(cell));
      }
      for (const Operand& capture : captures_of(location)) {
        for (std::uint32_t cell = 0; capture.node != no_node && cell < layout_.width(capture.type); ++cell) {
          open.push_back(capture.node + cell);
        }
      }
    });
  }
  return escapes_.with_retyped(std::move(found));
}

void Analysis::allow_reflective_calls(bool methods) {
  if (!std::exchange(reflective_calls_, true)) {
    graph_.watch(escapes_.closures(), [this](Location location) {
      if (const HeapObject& closure = heap_.object_at(location); closure.function != ir::none) {
        call_function(root_call(Reflection), closure.function, closure.context);
      } else if (closure.stub == Stub::Iterates) {
        BuiltIns(*this, root_call(Reflection)).apply(closure.stub);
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
