#include "static/role/operations.hpp"

#include <algorithm>

#include "base/graph_search.hpp"
#include "static/go/types.hpp"

namespace chanwatch::role {
namespace {

using ir::Op;

template <typename Item>
void sort_and_deduplicate(std::vector<Item>& items) {
  std::ranges::sort(items);
  items.erase(std::ranges::unique(items).begin(), items.end());
}

// Both a receive and a select give the flag as their second result.
bool reads_ok(const ir::Function& function, ir::ValueId id) {
  return std::ranges::any_of(function.values, [&](const ir::Value& value) {
    const auto extract = ir::as_if<ir::Extract>(value);
    return extract && extract->tuple == id && extract->index == 1;
  });
}

}  // namespace

Operations::Operations(const ir::Program& program) : analysis_(program), flow_(analysis_) {
  for (InstanceId instance = 0; instance < analysis_.instances().size(); ++instance) {
    const alias::Instance& each = analysis_.instances()[instance];
    if (each.reached && each.function != ir::none && program.origin_of(function_of(instance)) != ir::Origin::Standard) {
      for (ir::ValueId id = 0; id < std::ssize(function_of(instance).values); ++id) {
        add_those_of(instance, id);
      }
    }
  }
}

void Operations::add_those_of(InstanceId instance, ir::ValueId id) {
  const ir::Function& function = function_of(instance);
  const ir::Value& value = function.values[id];
  const auto add_on = [&](Action action, const ir::SelectCase& on, std::size_t index = 0) {
    add({.action = action,
         .instance = instance,
         .value = id,
         .index = index,
         .channel = on.channel,
         .message = on.value,
         .line = on.line,
         .subject = std::string(on.subject),
         .element = program().types[function.values[on.channel].type].elem,
         .tests_ok = action == Action::Receive && reads_ok(function, id)},
        analysis_.node(instance, on.channel));
  };
  if (const auto send = ir::as_if<ir::Send>(value)) {
    add_on(Action::Send, {true, send->channel, send->value, value.line, send->subject});
  } else if (const auto receive = ir::as_if<ir::Receive>(value)) {
    add_on(Action::Receive, {false, receive->channel, ir::none, value.line, receive->subject});
  } else if (ir::is_builtin(value, ir::BuiltinName::Close)) {
    add_on(Action::Close, {false, arguments_of(value)[0], ir::none, value.line, ir::subject_of(value)});
  } else if (const auto select = ir::as_if<ir::Select>(value)) {
    for (std::size_t index = 0; const ir::SelectCase& each : select->cases) {
      add_on(each.sends ? Action::Send : Action::Receive, each, index++);
    }
  } else if (const auto& calls = analysis_.instances()[instance].calls; calls.contains(id)) {
    for (const alias::Effect& effect : calls.at(id)->effects) {
      if (effect.indirect && effect.action <= Action::Close) {
        add({.action = effect.action, .instance = instance, .value = id, .line = value.line, .is_reflected = true},
            effect.objects);
      }
    }
  }
}

void Operations::add(Operation operation, alias::NodeId channel) {
  const alias::ConstraintGraph& graph = analysis_.graph();
  const ir::ValueId message = operation.message;
  operation.is_dynamic =
      operation.element != ir::none && program().types[operation.element].kind == ir::TypeKind::Interface;
  graph.members(channel).for_each([&](Channel each) {
    const alias::HeapObject& object = analysis_.heap().object_at(each);
    const bool is_made = object.kind == alias::ObjectKind::Channel && object.maker != alias::no_instance;
    if (is_made && program().origin_of(function_of(object.maker)) == ir::Origin::Standard) {
      return;
    }
    operation.channels.push_back(each);
    operation.is_open = operation.is_open || !is_made || graph.members(analysis_.escapes().channels()).contains(each);
    if (operation.is_dynamic && message == ir::none && object.kind == alias::ObjectKind::Channel) {
      std::ranges::copy(types_at(graph.content(each + alias::Heap::channel_element)),
                        std::back_inserter(operation.types));
    }
  });
  if (operation.is_dynamic && message != ir::none) {
    operation.types = types_in(operation.instance, message);
  }
  sort_and_deduplicate(operation.types);
  const Operation& added = operations_.emplace_back(std::move(operation));
  by_place_.emplace(std::pair(added.instance, added.value), &added);
  for (const Channel each : added.channels) {
    by_channel_.emplace(each, &added);
  }
}

// A value that reflection has made may be of any type, for which ir::none stands.
std::vector<ir::TypeId> Operations::types_at(alias::NodeId node) const {
  std::vector<ir::TypeId> types;
  analysis_.graph().members(node).for_each([&](alias::Location box) {
    types.push_back(box == alias::Heap::opaque ? ir::none : analysis_.heap().object_at(box).type);
  });
  sort_and_deduplicate(types);
  return types;
}

std::vector<ir::TypeId> Operations::types_in(InstanceId instance, ir::ValueId interface) {
  return types_at(analysis_.node(instance, interface));
}

void Operations::expect(ir::TypeId type) {
  for (Operation& operation : operations_) {
    if (operation.action == Action::Receive && operation.is_dynamic &&
        ir::implements(program(), type, operation.element) &&
        (!program().types[operation.element].methods.empty() || operation.is_open)) {
      operation.types.push_back(type);
      sort_and_deduplicate(operation.types);
    }
  }
}

std::vector<const Operation*> Operations::at(InstanceId instance, ir::ValueId value) const {
  std::vector<const Operation*> found;
  for (auto [each, end] = by_place_.equal_range({instance, value}); each != end; ++each) {
    found.push_back(each->second);
  }
  return found;
}

std::vector<const Operation*> Operations::on(std::span<const Channel> channels, Action action) const {
  std::vector<const Operation*> found;
  for (const Channel channel : channels) {
    for (auto [each, end] = by_channel_.equal_range(channel); each != end; ++each) {
      if (each->second->action == action) {
        found.push_back(each->second);
      }
    }
  }
  return found;
}

const ir::Value* Operations::make_of(Channel channel) const {
  const alias::HeapObject& object = analysis_.heap().object_at(channel);
  const bool is_made = object.kind == alias::ObjectKind::Channel && object.maker != alias::no_instance;
  return is_made ? &function_of(object.maker).values[object.site] : nullptr;
}

std::string Operations::name_of(Channel channel) const {
  const ir::Value* made = make_of(channel);
  return made == nullptr
             ? ""
             : std::string(made->op == Op::MakeChan ? ir::as<ir::MakeChan>(*made).name : ir::subject_of(*made));
}

bool Operations::is_unbuffered(Channel channel) const {
  const ir::Value* made = make_of(channel);
  if (made == nullptr || made->op != Op::MakeChan) {
    return false;
  }
  const InstanceId maker = analysis_.heap().object_at(channel).maker;
  return ir::integer_constant(flow_[{maker, ir::as<ir::MakeChan>(*made).capacity}]) == 0;
}

bool Operations::is_unbuffered(const Operation& operation) const {
  return std::ranges::all_of(operation.channels, [&](Channel each) { return is_unbuffered(each); });
}

// A context's functions are analysed together, so its channel is made in the alias context of its constructor.
bool Operations::is_timeout(const Operation& operation) {
  if (operation.action != Action::Receive || !operation.channels.empty()) {
    return false;
  }
  std::set<alias::ContextId> contexts;
  for (const Channel each : flow_.pointees({operation.instance, operation.channel})) {
    contexts.insert(analysis_.instances()[analysis_.heap().object_at(each).maker].context);
  }
  if (stdlib::type_of(program(), operation.element) == stdlib::Type::Time) {
    const ir::Function& function = function_of(operation.instance);
    for (ir::ValueId id = 0; id < std::ssize(function.values); ++id) {
      if (flow_.library_callee({operation.instance, id}).is(stdlib::Operation::StopTimer) &&
          ir::is_call(function.values[id], ir::CallMode::Call) && ir::leads_to(function, id, operation.value)) {
        return false;
      }
    }
    return !contexts.empty();
  }
  return std::ranges::any_of(analysis_.instances(), [&](const alias::Instance& each) {
    return each.context != 0 && contexts.contains(each.context) &&
           stdlib::lookup(program(), each.function).is(stdlib::Operation::WithDeadline);
  });
}

std::string Operations::name_of_type(ir::TypeId type) const {
  if (type == ir::none) {
    return {};
  }
  const ir::Type& described = program().types[type];
  return described.name.empty() && described.kind == ir::TypeKind::Pointer ? "*" + program().types[described.elem].name
                                                                           : described.name;
}

Position Operations::position_of(InstanceId instance, std::uint32_t line) const {
  const ir::Function& function = function_of(instance);
  return {function.file == ir::none ? "" : program().files[function.file], line, function.name};
}

ir::CallMode Operations::mode_of(InstanceId instance, ir::ValueId call) const {
  return flow_.has_code(instance) ? flow_.as<ir::AnyCall>({instance, call}).mode : ir::CallMode::Call;
}

std::set<InstanceId> Operations::leading_to(std::vector<InstanceId> first,
                                            const std::function<bool(InstanceId callee, ir::CallMode)>& counts) const {
  return reachable_from(std::move(first), [&](InstanceId instance, auto& work) {
    for (const Site call : flow_.callers_of(instance)) {
      if (counts(instance, mode_of(call.instance, call.value))) {
        work.push_back(call.instance);
      }
    }
  });
}

std::set<InstanceId> Operations::called_from(InstanceId root, const std::set<InstanceId>& barriers) const {
  return reachable_from<InstanceId>({root}, [&](InstanceId caller, auto& work) {
    for (const auto& [call, targets] : analysis_.instances()[caller].calls) {
      for (const InstanceId callee : targets->callees) {
        if (mode_of(caller, call) != ir::CallMode::Go && !barriers.contains(callee)) {
          work.push_back(callee);
        }
      }
    }
  });
}

}  // namespace chanwatch::role
