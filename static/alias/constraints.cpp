#include <algorithm>

#include "static/alias/analysis.hpp"
#include "static/alias/built_ins.hpp"
#include "static/alias/casts.hpp"
#include "static/alias/uses.hpp"

namespace chanwatch::alias {
namespace {

using ir::as;
using ir::Op;
using ir::TypeKind;

constexpr NodeId undecided = ~NodeId{0};

NodeId cell(NodeId value, std::uint32_t offset) { return value == no_node ? no_node : value + offset; }

}  // namespace

NodeId Analysis::node(InstanceId id, ir::ValueId value) {
  std::vector<NodeId>& nodes = instances_[id].nodes;
  if (nodes.empty()) {
    nodes.assign(program_.functions[instances_[id].function].values.size(), undecided);
  }
  if (nodes[value] == undecided) {
    nodes[value] = make_node(id, value);
  }
  return nodes[value];
}

Analysis::Operand Analysis::operand(InstanceId id, ir::ValueId value) {
  if (value == ir::none) {
    return {};
  }
  return {node(id, value), program_.functions[instances_[id].function].values[value].type};
}

// A value that is a copy of its operand, or of a part of it, shares the operand's nodes.
NodeId Analysis::make_node(InstanceId id, ir::ValueId at) {
  const ir::Value& value = program_.functions[instances_[id].function].values[at];
  const std::uint32_t width = layout_.width(value.type);
  if (width == 0) {
    return no_node;
  }
  const auto field_of = [&](ir::ValueId base, std::int32_t field) {
    const Operand whole = operand(id, base);
    return layout_.field_width(whole.type, field) == 0 ? no_node
                                                       : cell(whole.node, layout_.field_offset(whole.type, field));
  };
  switch (value.op) {
    case Op::Const:
      return no_node;
    case Op::Global:
      return global_address(as<ir::GlobalAddress>(value).global);
    case Op::Function: {
      const ir::FunctionId function = as<ir::FunctionValue>(value).function;
      return closure_value(function, contexts_.for_reference(site(id, at), function));
    }
    case Op::ChangeInterface:
      // From an interface of an opaque package, such as reflect.Type.
      if (const Operand from = operand(id, as<ir::Conversion>(value).x); layout_.is_opaque(from.type)) {
        const NodeId boxes = graph_.add_nodes(1);
        escapes_.take_escaped(boxes, value.type);
        return boxes;
      }
      [[fallthrough]];
    case Op::ChangeType:
    case Op::SliceToArrayPointer:
      return node(id, as<ir::Conversion>(value).x);
    case Op::Range:
      return node(id, as<ir::Range>(value).collection);
    case Op::Slice:
    case Op::Index:
    case Op::IndexAddr:
      return node(id, as<ir::Part>(value).base);
    case Op::Extract:
      return field_of(as<ir::Extract>(value).tuple, as<ir::Extract>(value).index);
    case Op::Field:
      return field_of(as<ir::FieldAccess>(value).base, as<ir::FieldAccess>(value).field);
    default:
      return graph_.add_nodes(width);
  }
}

NodeId Analysis::global_address(std::int32_t global) {
  const ir::TypeId type = program_.globals[global].type;
  if (globals_[global] == no_node && layout_.width(type) > 0) {
    globals_[global] = graph_.add_nodes(1);
    graph_.insert(globals_[global], heap_.add({.type = type, .global = global}));
  }
  return globals_[global];
}

NodeId Analysis::closure_value(ir::FunctionId function, ContextId context) {
  NodeId& known = closures_[{function, context}];
  if (known == no_node) {
    known = graph_.add_nodes(1);
    graph_.insert(known, heap_.add({.kind = ObjectKind::Closure,
                                    .type = program_.functions[function].signature,
                                    .function = function,
                                    .context = context}));
  }
  return known;
}

void Analysis::constrain(InstanceId id, ir::ValueId at) {
  const ir::Function& function = program_.functions[instances_[id].function];
  const ir::Value& value = function.values[at];
  const auto in = [&](ir::ValueId used) { return operand(id, used); };
  const auto type_of = [&](Operand held) -> const ir::Type& { return program_.types[held.type]; };
  const auto width = [&](ir::TypeId type) { return layout_.width(type); };
  const auto make = [&](ObjectKind kind, ir::TypeId type) {
    if (node(id, at) != no_node) {
      graph_.insert(node(id, at), heap_.add({.kind = kind, .type = type, .maker = id, .site = at}));
    }
  };
  const auto copy = [&](NodeId to, ir::ValueId from) { graph_.copy(to, in(from).node, width(in(from).type)); };
  const auto send = [&](Operand channel, Operand sent) {
    graph_.store(channel.node, Heap::channel_element, sent.node, width(type_of(channel).elem));
  };
  const auto receive = [&](NodeId to, Operand channel) {
    graph_.load(to, channel.node, Heap::channel_element, width(type_of(channel).elem));
  };

  switch (value.op) {
    case Op::Alloc:
    case Op::MakeSlice:
      return make(ObjectKind::Memory, program_.types[value.type].elem);
    case Op::MakeMap:
      return make(ObjectKind::Map, value.type);
    case Op::MakeChan:
      // Package context closes one channel as it starts, and gives it to every context that is cancelled early.
      // Nobody can wait on it, and it would make them all alias.
      if (function.kind != ir::FunctionKind::Initializer ||
          library_[instances_[id].function].package != stdlib::Package::Context) {
        make(ObjectKind::Channel, value.type);
      }
      return;
    case Op::MakeInterface:
      return box(id, at);
    case Op::MakeClosure: {
      const ir::FunctionId body = ir::function_of(function, at);
      const ContextId context = contexts_.for_closure(site(id, at), body);
      const InstanceId closure = instance(body, context);
      ir::ValueId capture = program_.functions[body].params;
      for (const ir::ValueId bound : as<ir::MakeClosure>(value).bindings) {
        copy(node(closure, capture++), bound);
      }
      return graph_.copy(node(id, at), closure_value(body, context));
    }
    case Op::ChangeInterface:
      if (node(id, at) == no_node) {
        const Operand from = in(as<ir::Conversion>(value).x);
        escapes_.escape(from.node, from.type);
      }
      return;
    case Op::Phi:
      for (const ir::ValueId edge : as<ir::Phi>(value).edges) {
        graph_.copy(node(id, at), in(edge).node, width(value.type));
      }
      return;
    case Op::FieldAddr: {
      const auto access = as<ir::FieldAccess>(value);
      if (const ir::TypeId whole = type_of(in(access.base)).elem; layout_.field_width(whole, access.field) > 0) {
        graph_.shift(node(id, at), in(access.base).node, layout_.field_offset(whole, access.field));
      }
      return;
    }
    case Op::Load:
      return graph_.load(node(id, at), in(as<ir::Load>(value).address).node, 0, width(value.type));
    case Op::Store: {
      const Operand address = in(as<ir::Store>(value).address);
      if (layout_.holds_primitive(type_of(address).elem) && !initialises(program_, function, at)) {
        escapes_.overwrite(address.node, type_of(address).elem);
      }
      return graph_.store(address.node, 0, in(as<ir::Store>(value).value).node, width(type_of(address).elem));
    }
    case Op::Lookup: {
      const Operand map = in(as<ir::IndexAccess>(value).base);
      return graph_.load(node(id, at), map.node, width(type_of(map).key), width(value.type));
    }
    case Op::MapUpdate: {
      const auto update = as<ir::MapUpdate>(value);
      const Operand map = in(update.map);
      graph_.store(map.node, 0, in(update.key).node, width(type_of(map).key));
      return graph_.store(map.node, width(type_of(map).key), in(update.value).node, width(type_of(map).elem));
    }
    case Op::Next: {
      const Operand map = in(as<ir::Range>(function.values[as<ir::Next>(value).range]).collection);
      graph_.load(node(id, at), map.node, 0, layout_.field_width(value.type, 1));
      return graph_.load(cell(node(id, at), layout_.field_offset(value.type, 2)), map.node, width(type_of(map).key),
                         layout_.field_width(value.type, 2));
    }
    case Op::Send:
      return send(in(as<ir::Send>(value).channel), in(as<ir::Send>(value).value));
    case Op::Receive:
      return receive(node(id, at), in(as<ir::Receive>(value).channel));
    case Op::Select: {
      // The result is the chosen index and a flag, then the value of each receive.
      const auto select = as<ir::Select>(value);
      for (std::size_t field = 2; const ir::SelectCase& each : select.cases) {
        if (each.sends) {
          send(in(each.channel), in(each.value));
        } else {
          receive(cell(node(id, at), layout_.field_offset(value.type, field++)), in(each.channel));
        }
      }
      return;
    }
    case Op::Convert:
    case Op::MultiConvert:
      return Casts(*this, id).convert(at);
    case Op::TypeAssert:
      return constrain_assertion(node(id, at), in(as<ir::TypeAssert>(value).x).node,
                                 as<ir::TypeAssert>(value).asserted);
    case Op::Panic:
      return graph_.copy(panics_, in(as<ir::Panic>(value).value).node);
    case Op::Return:
      for (std::uint32_t offset = 0; const ir::ValueId result : as<ir::Return>(value).results) {
        copy(cell(instances_[id].results, offset), result);
        offset += width(function.values[result].type);
      }
      return;
    case Op::Call:
    case Op::Invoke:
    case Op::Builtin:
      return constrain_call(id, at);
    default:
      return;
  }
}

void Analysis::box(InstanceId id, ir::ValueId at) {
  const ir::Value& value = program_.functions[instances_[id].function].values[at];
  const Operand held = operand(id, as<ir::Conversion>(value).x);
  if (node(id, at) == no_node) {
    escapes_.escape(held.node, held.type);  // Into an interface of an opaque package, such as reflect.Type.
    return;
  }
  // Errors, and values passed as `any` to be printed, are most of a program's boxes. They get one for each type.
  const ir::Type& type = program_.types[held.type];
  const bool is_error = std::ranges::any_of(
      type.methods, [&](const auto& method) { return program_.selectors[method.first].name == "Error"; });
  const bool printed = program_.types[value.type].methods.empty() && instances_[id].context == 0 &&
                       type.kind != TypeKind::Chan && type.kind != TypeKind::Func;
  const bool shared = layout_.width(held.type) == 0 || is_error || printed;
  Location own = 0;
  Location& location = shared ? shared_boxes_[held.type] : own;
  if (location == 0) {
    location = heap_.add({.kind = ObjectKind::Box, .type = held.type, .context = shared ? 0 : instances_[id].context});
  }
  graph_.copy(graph_.content(location), held.node, layout_.width(held.type));
  graph_.insert(node(id, at), location);
}

void Analysis::constrain_assertion(NodeId to, NodeId from, ir::TypeId asserted) {
  const ir::Type& type = program_.types[asserted];
  if (to == no_node) {
    if (type.kind == TypeKind::Interface) {
      graph_.watch(from, [this, asserted](Location box) {
        if (box != Heap::opaque && ir::implements(program_, heap_.object_at(box).type, asserted)) {
          escapes_.escape(graph_.content(box), heap_.object_at(box).type);
        }
      });
    }
  } else if (type.kind != TypeKind::Interface) {
    graph_.watch(from, [this, to, asserted](Location box) {
      if (box == Heap::opaque) {
        escapes_.take_escaped(to, asserted);
      } else if (heap_.object_at(box).type == asserted) {
        graph_.copy(to, graph_.content(box), layout_.width(asserted));
      }
    });
  } else if (type.methods.empty()) {
    graph_.copy(to, from);
  } else {
    graph_.watch(from, [this, to, asserted](Location box) {
      if (box == Heap::opaque || ir::implements(program_, heap_.object_at(box).type, asserted)) {
        graph_.insert(to, box);
      }
    });
  }
}

void Analysis::constrain_call(InstanceId id, ir::ValueId at) {
  const ir::Function& function = program_.functions[instances_[id].function];
  const ir::Value& value = function.values[at];
  Targets* targets = instances_[id].calls[at] = &targets_.emplace_back();
  Call direct{.targets = targets, .caller = id, .at = at, .result = operand(id, at)};
  const auto called = as<ir::AnyCall>(value);
  for (const ir::ValueId argument : called.arguments) {
    direct.arguments.push_back(operand(id, argument));
  }
  if (value.op == Op::Builtin) {
    targets->optional = !ir::is_builtin(value, ir::BuiltinName::Close);
    return constrain_builtin(direct, as<ir::Builtin>(value));
  }
  const ir::Value& callee = function.values[called.callee];
  if (const auto named = ir::as_if<ir::FunctionValue>(callee); named && value.op == Op::Call) {
    // The root calls every initializer, once.
    if (program_.functions[named->function].kind == ir::FunctionKind::Initializer) {
      targets->optional = true;
    } else {
      call_function(direct, named->function, contexts_.for_call(site(id, at), named->function));
    }
    return;
  }
  Call& call = add_call(std::move(direct));
  if (value.op == Op::Call) {
    dynamic_calls_.emplace_back(&call, callee.type);
    call_value(call, node(id, called.callee));
  } else if (const ir::SelectorId selector = as<ir::Invoke>(value).selector; layout_.is_opaque(callee.type)) {
    call_type_method(call, selector);
    call_method(call, escapes_.revealed(), selector, callee.type);
  } else {
    call_method(call, node(id, called.callee), selector);
  }
}

void Analysis::constrain_builtin(Call& call, const ir::Builtin& builtin) {
  using Name = ir::BuiltinName;
  const Name name = builtin.name;
  const std::vector<Operand>& arguments = call.arguments;
  const auto copy_elements = [&](NodeId to) {
    const std::uint32_t width = layout_.width(program_.types[arguments[0].type].elem);
    const NodeId elements = graph_.add_nodes(width);
    graph_.load(elements, arguments[1].node, 0, width);
    graph_.store(to, 0, elements, width);
  };
  if (name == Name::Append || name == Name::Copy ||
      (name == Name::Clear && program_.types[arguments[0].type].kind == TypeKind::Slice)) {
    escapes_.overwrite(arguments[0].node, program_.types[arguments[0].type].elem);
  }
  if (name == Name::Close) {
    call.targets->effects.push_back({Action::Close, arguments[0].node});
  } else if (name == Name::Append && call.result.node != no_node) {
    graph_.copy(call.result.node, arguments[0].node);
    graph_.insert(call.result.node,
                  heap_.add({.type = program_.types[call.result.type].elem, .maker = call.caller, .site = call.at}));
    copy_elements(call.result.node);
  } else if (name == Name::Copy) {
    copy_elements(arguments[0].node);
  } else if (name == Name::Panic) {
    graph_.copy(panics_, arguments[0].node);
  } else if (name == Name::Recover) {
    graph_.copy(call.result.node, panics_);
  } else if (name == Name::CheckReceiver) {
    graph_.copy(call.result.node, arguments[0].node);
  } else if ((name >= Name::UnsafeAdd && name <= Name::UnsafeStringData) || name == Name::Other) {
    constrain_unsafe(call, stdlib::of_unsafe(builtin.spelled));
  }
}

void Analysis::constrain_unsafe(Call& call, const stdlib::Function& known) {
  if (known.is(stdlib::Operation::OffsetPointer)) {
    Casts(*this, call.caller).offset(call.result.node, call.arguments[0].node);
  } else if (known.is(stdlib::Operation::SpanPointer)) {
    Casts(*this, call.caller).span(call.result, call.at);
  } else {
    BuiltIns(*this, call).apply(known);
  }
}

}  // namespace chanwatch::alias
