#include <algorithm>
#include <cctype>

#include "static/alias/analysis.hpp"
#include "static/alias/built_ins.hpp"
#include "static/alias/casts.hpp"
#include "static/alias/uses.hpp"

namespace chanwatch::alias {
namespace {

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
  switch (value.op) {
    case Op::Const:
      return no_node;
    case Op::Global:
      return global_address(value.numbers[0]);
    case Op::Function:
      return closure_value(value.numbers[0], contexts_.for_reference(site(id, at), value.numbers[0]));
    case Op::ChangeInterface:
      // From an interface of an opaque package, such as reflect.Type.
      if (const Operand from = operand(id, value.operands[0]); layout_.is_opaque(from.type)) {
        const NodeId boxes = graph_.add_nodes(1);
        escapes_.conjure(boxes, value.type);
        return boxes;
      }
      [[fallthrough]];
    case Op::ChangeType:
    case Op::Slice:
    case Op::SliceToArrayPointer:
    case Op::Range:
    case Op::Index:
    case Op::IndexAddr:
      return node(id, value.operands[0]);
    case Op::Extract:
    case Op::Field: {
      const Operand whole = operand(id, value.operands[0]);
      return layout_.field_width(whole.type, value.numbers[0]) == 0
                 ? no_node
                 : cell(whole.node, layout_.field_offset(whole.type, value.numbers[0]));
    }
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
  const auto in = [&](std::size_t index) { return operand(id, value.operands[index]); };
  const auto type_of = [&](Operand held) -> const ir::Type& { return program_.types[held.type]; };
  const auto width = [&](ir::TypeId type) { return layout_.width(type); };
  const auto holds_primitive = [&](ir::TypeId type) {
    return std::ranges::any_of(layout_.parts(type),
                               [&](const Layout::Part& part) { return layout_.is_primitive(part.type); });
  };
  const auto make = [&](ObjectKind kind, ir::TypeId type) {
    if (node(id, at) != no_node) {
      graph_.insert(node(id, at), heap_.add({.kind = kind, .type = type, .maker = id, .site = at}));
    }
  };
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
      if (function.name != "context.init") {
        make(ObjectKind::Channel, value.type);
      }
      return;
    case Op::MakeInterface:
      return box(id, at);
    case Op::MakeClosure: {
      const ir::FunctionId body = function.values[value.operands[0]].numbers[0];
      const ContextId context = contexts_.for_closure(site(id, at), body);
      const InstanceId closure = instance(body, context);
      for (std::size_t index = 1; index < value.operands.size(); ++index) {
        graph_.copy(node(closure, program_.functions[body].params + static_cast<ir::ValueId>(index) - 1),
                    in(index).node, width(in(index).type));
      }
      return graph_.copy(node(id, at), closure_value(body, context));
    }
    case Op::ChangeInterface:
      if (node(id, at) == no_node) {
        escapes_.escape(in(0).node, in(0).type);
      }
      return;
    case Op::Phi:
      for (std::size_t index = 0; index < value.operands.size(); ++index) {
        graph_.copy(node(id, at), in(index).node, width(value.type));
      }
      return;
    case Op::FieldAddr:
      if (const ir::TypeId whole = type_of(in(0)).elem; layout_.field_width(whole, value.numbers[0]) > 0) {
        graph_.shift(node(id, at), in(0).node, layout_.field_offset(whole, value.numbers[0]));
      }
      return;
    case Op::Load:
      return graph_.load(node(id, at), in(0).node, 0, width(value.type));
    case Op::Store:
      if (holds_primitive(type_of(in(0)).elem) && !initialises(program_, function, at)) {
        escapes_.overwrite(in(0).node, type_of(in(0)).elem);
      }
      return graph_.store(in(0).node, 0, in(1).node, width(type_of(in(0)).elem));
    case Op::Lookup:
      return graph_.load(node(id, at), in(0).node, width(type_of(in(0)).key), width(value.type));
    case Op::MapUpdate:
      graph_.store(in(0).node, 0, in(1).node, width(type_of(in(0)).key));
      return graph_.store(in(0).node, width(type_of(in(0)).key), in(2).node, width(type_of(in(0)).elem));
    case Op::Next: {
      const Operand map = operand(id, function.values[value.operands[0]].operands[0]);
      graph_.load(node(id, at), map.node, 0, layout_.field_width(value.type, 1));
      return graph_.load(cell(node(id, at), layout_.field_offset(value.type, 2)), map.node, width(type_of(map).key),
                         layout_.field_width(value.type, 2));
    }
    case Op::Send:
      return send(in(0), in(1));
    case Op::Receive:
      return receive(node(id, at), in(0));
    case Op::Select:
      // The result is the chosen index and a flag, then the value of each receive.
      for (std::size_t index = 0, field = 2; index < value.case_count(); ++index) {
        if (value.case_sends(index)) {
          send(in(2 * index), in(2 * index + 1));
        } else {
          receive(cell(node(id, at), layout_.field_offset(value.type, field++)), in(2 * index));
        }
      }
      return;
    case Op::Convert:
    case Op::MultiConvert:
      return Casts(*this, id).convert(at);
    case Op::TypeAssert:
      return constrain_assertion(node(id, at), in(0).node, value.numbers[0]);
    case Op::Panic:
      return graph_.copy(panics_, in(0).node);
    case Op::Return:
      for (std::uint32_t index = 0, offset = 0; index < value.operands.size(); offset += width(in(index++).type)) {
        graph_.copy(cell(instances_[id].results, offset), in(index).node, width(in(index).type));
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
  const Operand held = operand(id, value.operands[0]);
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
        if (box != Heap::opaque && layout_.implements(heap_.object_at(box).type, asserted)) {
          escapes_.escape(graph_.content(box), heap_.object_at(box).type);
        }
      });
    }
  } else if (type.kind != TypeKind::Interface) {
    graph_.watch(from, [this, to, asserted](Location box) {
      if (box == Heap::opaque) {
        escapes_.conjure(to, asserted);
      } else if (heap_.object_at(box).type == asserted) {
        graph_.copy(to, graph_.content(box), layout_.width(asserted));
      }
    });
  } else if (type.methods.empty()) {
    graph_.copy(to, from);
  } else {
    graph_.watch(from, [this, to, asserted](Location box) {
      if (box == Heap::opaque || layout_.implements(heap_.object_at(box).type, asserted)) {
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
  for (std::size_t index = 1; index < value.operands.size(); ++index) {
    direct.arguments.push_back(operand(id, value.operands[index]));
  }
  if (value.op == Op::Builtin) {
    targets->optional = value.texts[0] != "close";
    constrain_builtin(direct, value.texts[0]);
    return;
  }
  const ir::Value& callee = function.values[value.operands[0]];
  if (value.op == Op::Call && callee.op == Op::Function) {
    // The root calls every initializer, once.
    if (program_.functions[callee.numbers[0]].kind == ir::FunctionKind::Initializer) {
      targets->optional = true;
    } else {
      call_function(direct, callee.numbers[0], contexts_.for_call(site(id, at), callee.numbers[0]));
    }
    return;
  }
  Call& call = add_call(std::move(direct));
  if (value.op == Op::Call) {
    dynamic_calls_.emplace_back(&call, callee.type);
    call_value(call, node(id, value.operands[0]));
  } else if (layout_.is_opaque(callee.type)) {
    call_type_method(call, value.numbers[1]);
    call_method(call, escapes_.revealed(), value.numbers[1], callee.type);
  } else {
    call_method(call, node(id, value.operands[0]), value.numbers[1]);
  }
}

void Analysis::constrain_builtin(Call& call, const std::string& name) {
  const std::vector<Operand>& arguments = call.arguments;
  const auto copy_elements = [&](NodeId to) {
    const std::uint32_t width = layout_.width(program_.types[arguments[0].type].elem);
    const NodeId elements = graph_.add_nodes(width);
    graph_.load(elements, arguments[1].node, 0, width);
    graph_.store(to, 0, elements, width);
  };
  if (name == "append" || name == "copy" ||
      (name == "clear" && program_.types[arguments[0].type].kind == TypeKind::Slice)) {
    escapes_.overwrite(arguments[0].node, program_.types[arguments[0].type].elem);
  }
  if (name == "close") {
    call.targets->effects.push_back({Action::Close, arguments[0].node});
  } else if (name == "append" && call.result.node != no_node) {
    graph_.copy(call.result.node, arguments[0].node);
    graph_.insert(call.result.node,
                  heap_.add({.type = program_.types[call.result.type].elem, .maker = call.caller, .site = call.at}));
    copy_elements(call.result.node);
  } else if (name == "copy") {
    copy_elements(arguments[0].node);
  } else if (name == "panic") {
    graph_.copy(panics_, arguments[0].node);
  } else if (name == "recover") {
    graph_.copy(call.result.node, panics_);
  } else if (name == "ssa:wrapnilchk") {
    graph_.copy(call.result.node, arguments[0].node);
  } else if (std::isupper(static_cast<unsigned char>(name[0])) != 0) {
    constrain_unsafe(call, name);
  }
}

void Analysis::constrain_unsafe(Call& call, const std::string& name) {
  const Meaning meaning = meaning_of("unsafe." + name);
  if (meaning == Meaning::Offsets) {
    Casts(*this, call.caller).offset(call.result.node, call.arguments[0].node);
  } else if (meaning == Meaning::Spans) {
    Casts(*this, call.caller).span(call.result, call.at);
  } else {
    BuiltIns(*this, call).apply(meaning);
  }
}

}  // namespace chanwatch::alias
