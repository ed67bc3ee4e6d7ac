#include "static/fragments/scope/calls.hpp"

#include "base/components.hpp"

namespace chanwatch::fragments {
namespace {

using ir::CallMode;
using Kind = Object::Kind;

constexpr std::uint32_t deepest_call = 40;

}  // namespace

const Call* CallResolver::call_at(Spot spot) const {
  const auto found = call_ids_.find(std::pair(spot.instance, spot.value));
  return found == call_ids_.end() ? nullptr : &calls_[found->second];
}

void CallResolver::add_instruction(Spot at) {
  const ir::Value& value = tree_.value(at);
  const auto source = as<ir::AnyCall>(value);
  Call call{.at = at, .mode = source.mode, .result = tree_.operand(at)};
  for (const ir::ValueId argument : source.arguments) {
    call.arguments.push_back(tree_.operand({at.instance, argument}));
  }
  call_ids_[{at.instance, at.value}] = static_cast<CallId>(calls_.size());
  if (value.op == ir::Op::Builtin) {
    Call& closing = calls_.emplace_back(std::move(call));
    closing.targets.push_back({.intrinsic = Intrinsic::Close, .arguments = closing.arguments});
    apply_intrinsic(*this, heap_, closing, closing.targets.back());
    return;
  }
  call.callee = tree_.node({at.instance, source.callee});
  call.selector = value.op == ir::Op::Invoke ? as<ir::Invoke>(value).selector : ir::none;
  if (const auto closure = as_if<ir::MakeClosure>(tree_.value({at.instance, source.callee}))) {
    for (const ir::ValueId binding : closure->bindings) {
      call.captures.push_back(tree_.operand({at.instance, binding}));
    }
  }
  add(std::move(call));
}

CallId CallResolver::add(Call made) {
  Call& call = calls_.emplace_back(std::move(made));
  sets_.watch(call.callee, [this, &call](Atom tag) { add_target(call, tag); });
  return static_cast<CallId>(calls_.size()) - 1;
}

void CallResolver::add_target(Call& call, Atom tag) {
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
    heap_.unbox(receiver, call.callee + 1, tag.id, call.at);
    target.arguments.insert(target.arguments.begin(), {receiver, tag.id});
  } else if (tag.kind == Atom::Kind::Cancel) {
    target.intrinsic = Intrinsic::Cancel;
  } else if (tag.kind == Atom::Kind::Context) {
    const std::string& name = catalog_.program().selectors[call.selector].name;
    const Intrinsic method = intrinsic_of(stdlib::method(stdlib::Type::Context, name));
    target.intrinsic = method == Intrinsic::None ? Intrinsic::KeepsNothing : method;
  }
  if (target.function != ir::none) {
    target.intrinsic = catalog_.intrinsic(target.function);
  }
  if (target.intrinsic != Intrinsic::None) {
    apply_intrinsic(*this, heap_, call, target);
  } else if (target.function == ir::none || !catalog_.has_body(target.function) || finished_) {
    leave_outside(call, target);
  } else if (catalog_.function(target.function).kind == ir::FunctionKind::Initializer &&
             !(request_.whole_program &&
               catalog_.program().origin_of(catalog_.function(target.function)) == ir::Origin::Main)) {
    target.kind = Target::Kind::Outside;
    if (!catalog_.is_standard(target.function)) {
      heap_.exposure().expose(target.function);  // A dependency may import a package that is being checked.
    }
  } else {
    undecided_.emplace_back(&call, &target);
  }
}

// Calls that are given a primitive have the first claim on the budget.
bool CallResolver::enter_more() {
  find_holders();
  return enter_undecided(true) || enter_undecided(false);
}

void CallResolver::leave_the_rest() {
  finished_ = true;
  for (const auto& [call, target] : std::exchange(undecided_, {})) {
    leave_outside(*call, *target);
  }
  sets_.solve();
  find_holders();
}

void CallResolver::find_holders() {
  std::vector<std::vector<ObjectId>> held_by(heap_.objects().size());
  std::vector<ObjectId> open;
  for (ObjectId id = 0; id < std::ssize(heap_.objects()); ++id) {
    const Object& object = heap_[id];
    if (object.reach == Reach::Lost) {
      continue;
    }
    if ((object.kind == Kind::Primitive && !object.self_ending) ||
        (object.kind == Kind::Canceller && heap_[object.parent].reach != Reach::Lost)) {
      open.push_back(id);
    }
    for (const auto& [offset, content] : object.cells) {
      for (const Atom atom : sets_.atoms(content)) {
        if (atom.kind == Atom::Kind::Inside) {
          held_by[atom.id].push_back(id);
        } else if (atom.kind == Atom::Kind::Function && request_.whole_program && catalog_.is_checked(atom.id) &&
                   object.kind != Kind::Map) {
          open.push_back(id);
        }
      }
    }
  }
  holders_ = reached_from(held_by, std::move(open));
}

bool CallResolver::is_worth_following(Atom atom) const {
  return (atom.kind == Atom::Kind::Inside && leads_to_primitive(atom.id)) ||
         (atom.kind == Atom::Kind::Function && request_.whole_program && catalog_.is_checked(atom.id));
}

bool CallResolver::must_enter(const Call& call, const Target& target) const {
  return request_.enters && request_.enters(tree_.site(call.at), tree_[call.at.instance].depth == 0, target.function);
}

bool CallResolver::should_enter(const Call& call, const Target& target, bool urgent) const {
  if (request_.only_these) {
    return urgent && must_enter(call, target);
  }
  const ir::Function& callee = catalog_.function(target.function);
  const stdlib::Function library = catalog_.library(target.function);
  if (library.receiver == stdlib::Type::Pool) {
    return false;  // Its loops and locks are about processors, and it loses what it is given anyway.
  }
  const auto is_given = [&](const auto& test) {
    for (const Operand argument : target.arguments) {
      for (std::uint32_t lane = 0; lane < shapes_.width(argument.type); ++lane) {
        if (sets_.any(argument.node + lane, test)) {
          return true;
        }
      }
    }
    return sets_.any(call.callee + 1, test);
  };
  const bool is_program_code = request_.whole_program && catalog_.program().origin_of(callee) == ir::Origin::Main;
  if (urgent) {
    return is_given([&](Atom atom) { return is_worth_following(atom); }) || must_enter(call, target) ||
           (is_program_code && catalog_.is_concurrent(target.function)) ||
           (call.mode != CallMode::Go && catalog_.may_not_return(target.function));
  }
  const bool given_objects = is_given([&](Atom atom) { return heap_.inside(atom) != nullptr; });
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
         (catalog_.is_short(target.function) && (given_objects || shapes_.width(call.result.type) > 0));
}

bool CallResolver::enter_undecided(bool urgent) {
  bool entered = false;
  for (const auto& [call, target] : std::exchange(undecided_, {})) {
    const bool affordable = sets_.size() < (urgent ? request_.budget : request_.budget / 3) &&
                            tree_[call->at.instance].depth < deepest_call;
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

void CallResolver::enter(Call& call, Target& target) {
  const ir::Function& function = catalog_.function(target.function);
  target.kind = Target::Kind::Entered;
  // A function that is on the path twice already is recursive. One repeat is common with helpers that take a closure.
  InstanceId earlier = ir::none;
  int repeats = 0;
  for (InstanceId outer = call.at.instance; outer != ir::none; outer = tree_[outer].caller.instance) {
    if (tree_[outer].function == target.function && repeats++ == 0) {
      earlier = outer;
    }
  }
  const bool direct = earlier == call.at.instance && tree_[earlier].caller.instance != ir::none;
  recursive_ |= repeats >= 2 || direct;
  target.instance = repeats >= 2 || direct ? earlier : tree_.add(target.function, call.at, call.mode);
  if (call.recovered && target.instance != earlier) {
    tree_.set_recovered(target.instance);
  }

  for (ir::ValueId parameter = 0; parameter < function.params; ++parameter) {
    sets_.copy(tree_.node({target.instance, parameter}), target.arguments[parameter].node,
               shapes_.width(function.values[parameter].type));
  }
  const std::vector<std::uint32_t>& starts = catalog_.lane_starts(target.function);
  const NodeId captures = tree_[target.instance].values + starts[function.params];
  const std::uint32_t width = starts[function.params + function.captures] - starts[function.params];
  sets_.watch(call.callee + 1, [=, this, &call, body = target.function](Atom atom) {
    for (std::uint32_t lane = 0; lane < width; ++lane) {
      if (atom.kind == Atom::Kind::Inside && heap_[atom.id].function == body) {
        sets_.copy(captures + lane, heap_.cell(atom.id, lane, {sets_.kind(captures + lane)}));
      } else if (atom.kind == Atom::Kind::Outside) {
        sets_.add(captures + lane, heap_.symbol_in(atom.id, lane, {sets_.kind(captures + lane)}, call.at));
      }
    }
  });
  sets_.copy(call.result.node, tree_[target.instance].results, shapes_.width(call.result.type));
}

void CallResolver::leave_outside(Call& call, Target& target) {
  target.kind = Target::Kind::Outside;
  for (const Operand argument : target.arguments) {
    heap_.lose(argument, call.at);
    if (shapes_.width(argument.type) == 1) {
      sets_.watch(argument.node, [this](Atom atom) {
        if (atom.kind == Atom::Kind::Outside) {
          passed_out_.insert(atom.id);
        }
      });
    }
  }
  if (target.function != ir::none) {
    heap_.exposure().expose(target.function);
    sets_.watch(call.callee + 1, [this, &call, &target](Atom atom) {
      if (atom.kind == Atom::Kind::Inside && heap_[atom.id].function == target.function) {
        heap_.escape(atom, call.at, Reach::Lost);
      }
    });
  }
  if (call.result.type == ir::none || !catalog_.library(target.function).is(stdlib::Operation::CountCpus)) {
    heap_.add_symbols(call.result, call.at);
    return;
  }
  if (!processors_) {
    processors_ = heap_.symbol(call.at, LaneKind::Number);
    heap_[processors_->id].many = false;
    heap_[processors_->id].steady = true;
  }
  sets_.add(call.result.node, *processors_);
}

}  // namespace chanwatch::fragments
