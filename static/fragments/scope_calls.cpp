#include <algorithm>

#include "static/fragments/scope.hpp"

namespace chanwatch::fragments {
namespace {

using ir::CallMode;
using Kind = Object::Kind;

constexpr std::uint32_t deepest_call = 40;

}  // namespace

InstanceId Scope::add_instance(ir::FunctionId id, Spot caller, CallMode mode) {
  const ir::Function& function = catalog_.function(id);
  Instance instance{.function = id, .caller = caller, .mode = mode, .values = static_cast<NodeId>(sets_.size())};
  for (const ir::Value& value : function.values) {
    value.op == ir::Op::Range ? sets_.add_node(LaneKind::Length) : sets_.add_nodes(shapes_.lanes(value.type));
  }
  instance.results = sets_.size();
  for (const ir::TypeId result : catalog_.type(function.signature).results) {
    sets_.add_nodes(shapes_.lanes(result));
  }
  instance.result_count = sets_.size() - instance.results;
  instance.unwinds = instance.catches =
      (!catalog_.is_standard(id) && catalog_.catches(id)) || (request_.recovered && caller.instance == ir::none);
  if (caller.instance != ir::none) {
    const Instance& outer = instances_[caller.instance];
    const Flow& flow = catalog_.flow(outer.function);
    instance.depth = outer.depth + 1;
    instance.spawned = outer.spawned || mode == CallMode::Go;
    instance.repeats = outer.repeats || flow.around(caller.value).repeats;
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
  unconstrained_.push_back(static_cast<InstanceId>(instances_.size()) - 1);
  return unconstrained_.back();
}

void Scope::constrain_call(Spot at) {
  const ir::Function& function = catalog_.function(instances_[at.instance].function);
  const ir::Value& value = function.values[at.value];
  Call call{.at = at, .mode = value.mode(), .result = {node(at), value.type}};
  for (std::size_t index = 1; index < value.operands.size(); ++index) {
    call.arguments.push_back(operand(at, index));
  }
  call_ids_[{at.instance, at.value}] = static_cast<CallId>(calls_.size());
  if (value.op == ir::Op::Builtin) {
    Call& closing = calls_.emplace_back(std::move(call));
    apply_intrinsic(
        closing, closing.targets.emplace_back(Target{.intrinsic = Intrinsic::Close, .arguments = closing.arguments}));
    return;
  }
  call.callee = operand(at, 0).node;
  call.selector = value.op == ir::Op::Invoke ? value.numbers[1] : ir::none;
  call.closure = function.values[value.operands[0]].op == ir::Op::MakeClosure ? value.operands[0] : ir::none;
  add_call(std::move(call));
}

CallId Scope::add_call(Call made) {
  Call& call = calls_.emplace_back(std::move(made));
  sets_.watch(call.callee, [this, &call](Atom tag) { add_target(call, tag); });
  return static_cast<CallId>(calls_.size()) - 1;
}

void Scope::add_target(Call& call, Atom tag) {
  tag = tag.is_unknown() ? Atom{Atom::Kind::Foreign} : tag;
  if (tag.kind == Atom::Kind::Known || std::ranges::find(call.targets, tag, &Target::tag) != call.targets.end()) {
    return;
  }
  Target& target = call.targets.emplace_back(Target{.tag = tag, .arguments = call.arguments});
  if (tag.kind == Atom::Kind::Function) {
    target.function = tag.id;
  } else if (tag.kind == Atom::Kind::Type) {
    target.function = method_of(catalog_.program(), tag.id, call.selector);
    const NodeId receiver = sets_.add_nodes(shapes_.lanes(tag.id));
    unbox(receiver, call.callee + 1, tag.id, call.at);
    target.arguments.insert(target.arguments.begin(), {receiver, tag.id});
  } else if (tag.kind == Atom::Kind::Cancel) {
    target.intrinsic = Intrinsic::Cancel;
  } else if (tag.kind == Atom::Kind::Context) {
    const std::string& name = catalog_.program().selectors[call.selector].name;
    const Intrinsic method = intrinsic_of(stdlib::method(stdlib::Type::Context, name));
    target.intrinsic = method == Intrinsic::None ? Intrinsic::Looks : method;
  }
  if (target.function != ir::none) {
    target.intrinsic = catalog_.intrinsic(target.function);
  }
  if (target.intrinsic != Intrinsic::None) {
    apply_intrinsic(call, target);
  } else if (target.function == ir::none || !catalog_.has_body(target.function) || sealed_) {
    leave_outside(call, target);
  } else if (catalog_.function(target.function).kind == ir::FunctionKind::Initializer &&
             !(request_.whole_program &&
               catalog_.program().origin_of(catalog_.function(target.function)) == ir::Origin::Main)) {
    target.kind = Target::Kind::Outside;
    if (!catalog_.is_standard(target.function)) {
      expose(target.function);  // A dependency may import a package that is being checked.
    }
  } else {
    undecided_.emplace_back(&call, &target);
  }
}

bool Scope::must_enter(const Call& call, const Target& target) const {
  return request_.enters && request_.enters(site(call.at), instances_[call.at.instance].depth == 0, target.function);
}

bool Scope::should_enter(const Call& call, const Target& target, bool urgent) const {
  if (request_.only_these) {
    return urgent && must_enter(call, target);
  }
  const ir::Function& callee = catalog_.function(target.function);
  const stdlib::Function library = catalog_.library(target.function);
  if (library.receiver == stdlib::Type::Pool) {
    return false;  // Its loops and locks are about processors, and it loses what it is given anyway.
  }
  const auto any_lane = [&](const auto& test) {
    for (const Operand argument : target.arguments) {
      for (std::uint32_t lane = 0; lane < shapes_.width(argument.type); ++lane) {
        if (test(argument.node + lane)) {
          return true;
        }
      }
    }
    return test(call.callee + 1);
  };
  const bool is_program_code = request_.whole_program && catalog_.program().origin_of(callee) == ir::Origin::Main;
  if (urgent) {
    return any_lane([&](NodeId lane) { return is_hot(lane); }) || must_enter(call, target) ||
           (is_program_code && catalog_.is_concurrent(target.function)) ||
           (call.mode != CallMode::Go && catalog_.may_not_return(target.function));
  }
  const bool given_objects = any_lane([&](NodeId lane) {
    return std::ranges::any_of(sets_.atoms(lane), [&](Atom atom) { return inside(atom) != nullptr; });
  });
  if (is_program_code || callee.parent != ir::none || callee.kind == ir::FunctionKind::Wrapper) {
    return true;
  }
  if (catalog_.is_standard(target.function)) {
    const std::vector<ir::TypeId>& results = catalog_.type(callee.signature).results;
    const bool iterates = (library.package == stdlib::Package::Slices || library.package == stdlib::Package::Maps) &&
                          !results.empty() && catalog_.type(results[0]).kind == ir::TypeKind::Func;
    return iterates ||
           library.is(stdlib::Operation::NewPipe, stdlib::Operation::NewCond, stdlib::Operation::OnceFunc) ||
           (library.package == stdlib::Package::Atomic && library.receiver != stdlib::Type::AtomicValue &&
            (given_objects || !is_atomic(library.receiver)));
  }
  return (catalog_.constructs(target.function) && !catalog_.is_checked(target.function)) ||
         (catalog_.is_light(target.function) && (given_objects || shapes_.width(call.result.type) > 0));
}

bool Scope::enter_undecided(bool urgent) {
  bool entered = false;
  for (const auto& [call, target] : std::exchange(undecided_, {})) {
    const bool affordable = sets_.size() < (urgent ? request_.budget : request_.budget / 3) &&
                            instances_[call->at.instance].depth < deepest_call;
    if (!should_enter(*call, *target, urgent)) {
      undecided_.emplace_back(call, target);
    } else if (affordable) {
      enter(*call, *target);
      entered = true;
    } else {
      over_budget_ = over_budget_ || urgent;
      undecided_.emplace_back(call, target);
    }
  }
  return entered;
}

void Scope::enter(Call& call, Target& target) {
  const ir::Function& function = catalog_.function(target.function);
  target.kind = Target::Kind::Entered;
  // A function that is on the path twice already is recursive. One repeat is common with helpers that take a closure.
  InstanceId earlier = ir::none;
  int repeats = 0;
  for (InstanceId outer = call.at.instance; outer != ir::none; outer = instances_[outer].caller.instance) {
    if (instances_[outer].function == target.function && repeats++ == 0) {
      earlier = outer;
    }
  }
  const bool direct = earlier == call.at.instance && instances_[earlier].caller.instance != ir::none;
  recursive_ |= repeats >= 2 || direct;
  target.instance = repeats >= 2 || direct ? earlier : add_instance(target.function, call.at, call.mode);
  if (call.recovered && target.instance != earlier) {
    Instance& callee = instances_[target.instance];
    callee.catches = callee.unwinds = true;
    callee.dies = false;
  }

  for (ir::ValueId parameter = 0; parameter < function.params; ++parameter) {
    sets_.copy(node({target.instance, parameter}), target.arguments[parameter].node,
               shapes_.width(function.values[parameter].type));
  }
  const std::vector<std::uint32_t>& starts = catalog_.lane_starts(target.function);
  const NodeId captures = instances_[target.instance].values + starts[function.params];
  const std::uint32_t width = starts[function.params + function.captures] - starts[function.params];
  sets_.watch(call.callee + 1, [=, this, &call, body = target.function](Atom atom) {
    for (std::uint32_t lane = 0; lane < width; ++lane) {
      if (atom.kind == Atom::Kind::Inside && objects_[atom.id].function == body) {
        sets_.copy(captures + lane, cell(atom.id, lane, {sets_.kind(captures + lane)}));
      } else if (atom.kind == Atom::Kind::Outside) {
        sets_.add(captures + lane, symbol_in(atom.id, lane, {sets_.kind(captures + lane)}, call.at));
      }
    }
  });
  sets_.copy(call.result.node, instances_[target.instance].results, shapes_.width(call.result.type));
}

void Scope::leave_outside(Call& call, Target& target) {
  target.kind = Target::Kind::Outside;
  for (const Operand argument : target.arguments) {
    lose(argument, call.at);
    if (shapes_.width(argument.type) == 1) {
      sets_.watch(argument.node, [this](Atom atom) {
        if (atom.kind == Atom::Kind::Outside) {
          lent_.insert(atom.id);
        }
      });
    }
  }
  if (target.function != ir::none) {
    expose(target.function);
    sets_.watch(call.callee + 1, [this, &call, &target](Atom atom) {
      if (atom.kind == Atom::Kind::Inside && objects_[atom.id].function == target.function) {
        escape(atom, call.at, Reach::Lost);
      }
    });
  }
  if (call.result.type == ir::none || !catalog_.library(target.function).is(stdlib::Operation::CountCpus)) {
    conjure(call.result, call.at);
    return;
  }
  if (!processors_) {
    processors_ = symbol(call.at, LaneKind::Number);
    objects_[processors_->id].many = false;
    objects_[processors_->id].steady = true;
  }
  sets_.add(call.result.node, *processors_);
}

NodeId Scope::load_named(Operand pointer, std::string_view name, Spot at) {
  const ir::TypeId whole = catalog_.type(pointer.type).elem;
  const std::size_t field = field_named(catalog_.type(whole), name);
  const std::span<const Lane> lanes = shapes_.lanes(catalog_.type(whole).fields.at(field).type);
  const NodeId loaded = sets_.add_nodes(lanes);
  load(loaded, pointer.node, shapes_.offset(whole, field), lanes, at);
  return loaded;
}

void Scope::apply_intrinsic(Call& call, Target& target) {
  using enum Intrinsic;
  target.kind = Target::Kind::Intrinsic;
  const Spot at = call.at;
  const std::vector<Operand>& arguments = target.arguments;
  const NodeId result = call.result.node;
  const bool has_result = shapes_.width(call.result.type) > 0;
  const auto mark_used = [&] {
    sets_.watch(target.object, [this](Atom atom) {
      if (atom.kind == Atom::Kind::Inside) {
        objects_[atom.id].used = true;
      }
    });
  };
  if (acts_on_receiver(target.intrinsic) || target.intrinsic == Close) {
    target.object = arguments[0].node;
    mark_used();
    if (has_result) {
      compare(result, target.object);
    }
    if (target.intrinsic == OnceDo) {
      target.nested = add_call({.at = at, .callee = arguments[1].node});
    }
    return;
  }
  switch (target.intrinsic) {
    case CondWait: {
      const NodeId locker = load_named(arguments[0], "L", at);
      target.locker_box = locker + 1;
      target.locker = sets_.add_node(LaneKind::Reference);
      sets_.watch(locker + 1, [=, this, &target](Atom atom) {
        const ir::TypeId type = atom.kind == Atom::Kind::Inside ? objects_[atom.id].type : ir::none;
        if (is_mutex(stdlib::pointee_of(catalog_.program(), type))) {
          sets_.copy(target.locker, cell(atom.id, 0, {LaneKind::Reference}));
        } else if (atom.kind != Atom::Kind::Known) {
          escape(atom, at, Reach::Lost);
          sets_.add(target.locker, {Atom::Kind::Outside, Sets::any_symbol});
        }
      });
      [[fallthrough]];
    }
    case Signal:
    case Broadcast:
      target.object = load_named(arguments[0], "notify", at);
      return mark_used();
    case StopTimer:
    case ResetTimer:
      target.object = load_named(arguments[0], "C", at);
      if (has_result) {
        compare(result, target.object);
      }
      return mark_used();
    case NewTimer:
    case NewTicker:
    case After:
    case Tick:
    case AfterFunc:
      return apply_timer(call, target);
    case Background:
    case WithCancel:
    case WithDeadline:
    case WithValue:
    case ContextDone:
    case ContextErr:
    case Cancel:
      return apply_context(call, target);
    case AtomicLoad:
    case AtomicStore:
    case AtomicAdd:
    case AtomicSwap:
    case AtomicCompareAndSwap: {
      const ir::TypeId type = catalog_.type(arguments[0].type).elem;
      const Operand stored{sets_.add_nodes(shapes_.lanes(type)), type};
      const NodeId held = sets_.add_nodes(shapes_.lanes(type));
      load(held, arguments[0].node, 0, shapes_.lanes(type), at);
      if (target.intrinsic != AtomicLoad) {
        target.intrinsic == AtomicAdd ? derive(stored.node, arguments[1].node)
                                      : sets_.copy(stored.node, arguments.back().node);
        store(arguments[0].node, 0, stored, at);
      }
      if (has_result) {
        target.intrinsic == AtomicCompareAndSwap ? compare(result, held) : sets_.copy(result, held);
      }
      return;
    }
    case ErrorsIs:
      lose(arguments[0], at);  // It may have Is and Unwrap methods.
      lose(arguments[1], at);
      if (has_result) {
        compare(result, arguments[0].node);
      }
      return;
    case NewError:
      if (has_result) {
        sets_.add(result, {Atom::Kind::Foreign});
        sets_.add(result + 1, symbol(at, LaneKind::Payload));
      }
      return print(call, target);
    case Prints:
    case Fatal:
    case Panics:
      print(call, target);
      [[fallthrough]];
    default:
      return conjure(call.result, at);
  }
}

// A *Timer or *Ticker keeps the timer in its field C, even where Go leaves that nil.
void Scope::apply_timer(Call& call, Target& target) {
  const ir::TypeId result = catalog_.type(catalog_.function(target.function).signature).results[0];
  const ObjectId timer = add_primitive(Primitive::Timer, call.at);
  target.object = sets_.add_node(LaneKind::Reference);
  sets_.add(target.object, {Atom::Kind::Inside, timer});
  ObjectId returned = timer;
  if (catalog_.type(result).kind == ir::TypeKind::Pointer) {
    returned = add_storage(catalog_.type(result).elem, call.at);
    sets_.copy(cell(returned, 0, {LaneKind::Reference}), target.object);
  }
  if (call.result.type != ir::none) {
    sets_.add(call.result.node, {Atom::Kind::Inside, returned});
  }
  // Tick returns nil unless its period is positive. The source is asked first, as most periods are too large for an
  // atom.
  const ir::Function& caller = catalog_.function(instances_[call.at.instance].function);
  if (target.intrinsic == Intrinsic::Tick && call.result.type != ir::none &&
      integer_constant(caller.values[caller.values[call.at.value].operands.back()]).value_or(0) <= 0) {
    sets_.watch(target.arguments[0].node, [this, channel = call.result.node](Atom period) {
      if (period.kind != Atom::Kind::Known || period.id <= 0) {
        sets_.add(channel, {Atom::Kind::Known});
      }
    });
  }
  if (target.intrinsic == Intrinsic::AfterFunc) {
    const Operand function = target.arguments[1];
    target.nested = add_call({.at = call.at, .mode = CallMode::Go, .callee = function.node});
    // Whoever can reset the timer can run the function.
    doubts_.emplace_back([=, this] {
      if (objects_[timer].reach != Reach::Inside) {
        lose(function, objects_[timer].made, objects_[timer].reach);
      }
    });
  }
}

// A context's payload is its Done channel.
void Scope::apply_context(Call& call, Target& target) {
  using enum Intrinsic;
  const NodeId result = call.result.node;
  target.object = sets_.add_node(LaneKind::Reference);
  if (target.intrinsic != Background) {
    const NodeId context = target.function == ir::none ? call.callee : target.arguments[0].node;
    sets_.watch(context + 1, [this, &target, at = call.at](Atom atom) {
      const Object* object = atom.kind == Atom::Kind::Inside ? &objects_[atom.id] : nullptr;
      if (target.intrinsic == Cancel) {
        if (object != nullptr && object->kind == Kind::Canceller) {
          sets_.add(target.object, {Atom::Kind::Inside, object->parent});
        }
      } else if (object == nullptr || object->primitive == Primitive::Context) {
        sets_.add(target.object, atom);
      } else if (target.function != ir::none) {
        escape(atom, at, Reach::Lost);  // The program's own kind of context.
        sets_.add(target.object, {Atom::Kind::Outside, Sets::any_symbol});
      }
    });
  }
  switch (shapes_.width(call.result.type) == 0 ? None : target.intrinsic) {
    case Background:
      sets_.add(result + 1, {});
      return sets_.add(result, {Atom::Kind::Context});
    case WithValue:
      lose(target.arguments[1], call.at);
      lose(target.arguments[2], call.at);
      sets_.copy(result + 1, target.object);
      return sets_.add(result, {Atom::Kind::Context});
    case ContextDone:
      return sets_.copy(result, target.object);
    case ContextErr:
      sets_.add(result, {});
      sets_.add(result, {Atom::Kind::Foreign});
      return sets_.add(result + 1, sentinel(ir::none, call.at));
    case WithCancel:
    case WithDeadline: {
      const ObjectId context = add_primitive(Primitive::Context, call.at);
      objects_[context].mortal = target.intrinsic == WithDeadline;
      sets_.watch(target.object, [=, this](Atom parent) {
        objects_[context].mortal |=
            parent.is_unknown() || (parent.kind == Atom::Kind::Inside && objects_[parent.id].mortal);
      });
      sets_.add(result, {Atom::Kind::Context});
      sets_.add(result + 1, {Atom::Kind::Inside, context});
      sets_.add(result + 2, {Atom::Kind::Cancel});
      return sets_.add(result + 3,
                       {Atom::Kind::Inside, add_object({.kind = Kind::Canceller, .made = call.at, .parent = context})});
    }
    default:
      return;
  }
}

}  // namespace chanwatch::fragments
