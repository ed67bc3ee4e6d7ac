#include <fmt/core.h>

#include "static/fragments/translator.hpp"

namespace chanwatch::fragments {
namespace {

using checker::Op;
using ir::CallMode;

Op operation_of(Intrinsic intrinsic) {
  static const absl::flat_hash_map<Intrinsic, Op> operations{
      {Intrinsic::Lock, Op::Lock},
      {Intrinsic::Unlock, Op::Unlock},
      {Intrinsic::RLock, Op::RLock},
      {Intrinsic::RUnlock, Op::RUnlock},
      {Intrinsic::TryLock, Op::TryLock},
      {Intrinsic::TryRLock, Op::TryRLock},
      {Intrinsic::GroupWait, Op::WaitGroupWait},
      {Intrinsic::Close, Op::Close},
      {Intrinsic::Signal, Op::Signal},
      {Intrinsic::Broadcast, Op::Broadcast},
      {Intrinsic::StopTimer, Op::StopTimer},
      {Intrinsic::ResetTimer, Op::ResetTimer},
  };
  return operations.at(intrinsic);
}

bool is_element(const Scope& scope, ObjectId id) {
  for (; id != ir::none; id = scope.objects()[id].parent) {
    if (scope.objects()[id].kind == Object::Kind::Elements) {
      return true;
    }
  }
  return false;
}

// Two values with the same text were chosen in the same way. A number that is read twice may differ.
std::string expression_of(const Scope& scope, Spot at) {
  const Catalog& catalog = scope.catalog();
  const Site site = scope.site(at);
  const ir::Value& value = catalog.value(site);
  const Spot caller = scope.instances()[at.instance].caller;
  if (value.op == ir::Op::Param && caller.instance != ir::none) {
    const Site call = scope.site(caller);
    if (static_callee(catalog.function(call.function), catalog.value(call)) == site.function) {
      return expression_of(scope, {caller.instance, catalog.value(call).operands[1 + at.value]});
    }
  }
  if (value.op == ir::Op::Alloc || value.op == ir::Op::Capture) {
    const Site variable = catalog.variable_of(site);
    return fmt::format("variable {} {}", variable.function, variable.value);
  }
  const auto is_steady = [&] {
    const LaneKind kind =
        catalog.shapes().width(value.type) == 0 ? LaneKind::Untracked : scope.sets().kind(scope.node(at));
    return kind == LaneKind::Reference || catalog.is_assigned_once({site.function, value.operands[0]}) ||
           catalog.is_constant(catalog.field_of(catalog.function(site.function), at.value));
  };
  constexpr std::array pure{ir::Op::Const,     ir::Op::Global, ir::Op::Field,   ir::Op::FieldAddr, ir::Op::Index,
                            ir::Op::IndexAddr, ir::Op::Lookup, ir::Op::Extract, ir::Op::Convert,   ir::Op::BinOp};
  if (std::ranges::count(pure, value.op) == 0 && !is_builtin(value, ir::BuiltinName::Len) &&
      !(value.op == ir::Op::Load && is_steady())) {
    return fmt::format("value {} {}", at.instance, at.value);
  }
  std::string text = fmt::format("({} {} {}", static_cast<int>(value.op), value.numbers.empty() ? 0 : value.numbers[0],
                                 value.texts.empty() ? "" : value.texts[0]);
  for (const ir::ValueId operand : value.operands) {
    text += operand == ir::none ? "" : " " + expression_of(scope, {at.instance, operand});
  }
  return text + ")";
}

}  // namespace

// Whether an operation on this has to be in the model: it may be one of the scope's own primitives, or is surely nil.
bool Translator::matters(NodeId primitive, bool waits) {
  bool own = false;
  bool outside = false;
  for (const Atom atom : sets_.atoms(primitive)) {
    if (scope_.inside(atom) != nullptr) {
      own = true;
      if (waits) {
        result_.operated.insert(atom.id);
      }
    } else if (atom.kind != Atom::Kind::Known) {
      outside = true;
    }
  }
  result_.leans |= waits && outside;
  return own || (!outside && !precision_.lock && !sets_.atoms(primitive).empty());
}

// Before Go 1.23, a tick that is in a timer's buffer outlives Stop and Reset. AfterFunc's timers have no buffer.
bool Translator::may_be_stale(NodeId timer) {
  const bool stale = catalog_.program().stale_ticks && any_atom(timer, [&](Atom atom) {
                       const Object* object = scope_.inside(atom);
                       return object != nullptr && object->primitive == Primitive::Timer && object->used &&
                              scope_.call_at(object->made)->targets.front().intrinsic != Intrinsic::AfterFunc;
                     });
  result_.stale_ticks |= stale;
  return stale;
}

checker::Operand Translator::channel_of(NodeId node) {
  if (!precision_.any_tick || !may_be_stale(node)) {
    return use(node);
  }
  const Value channel = out().compute(Op::Move, {use(node)});
  out().choose({[] {}, [&] { out().move(channel.number, Value::unknown()); }});
  return channel;
}

void Translator::write_communication(Spot at) {
  const ir::Value& value = function().values[at.value];
  const NodeId result = scope_.node(at);
  const Operand first = scope_.operand(at, 0);
  if (value.op == ir::Op::MakeChan) {
    if (wanted_[result]) {
      note_count(first.node);
      out().add(Op::NewChannel, {use(first.node)}, {local(result)}).note = catalog_.name_of(scope_.site(at));
    }
    return;
  }
  const std::uint32_t width = shapes_.width(catalog_.type(first.type).elem);
  if (!matters(first.node, true)) {
    from_outside(result, shapes_.width(value.type));
  } else if (value.op == ir::Op::Send) {
    const Value message = pack(first.node, 0, scope_.operand(at, 1).node, width);
    out().add(Op::Send, {use(first.node), message});
  } else {
    const checker::Local message = out().local();
    const checker::Local ok = out().local();
    out().add(Op::Receive, {channel_of(first.node)}, {message, ok});
    unpack(result, width, first.node, 0, Value::local(message), Value::local(ok));
    if (shapes_.width(value.type) > width) {
      assign(result + width, Value::local(ok));
      settle(result + width);
    }
  }
}

void Translator::write_select(Spot at) {
  const ir::Value& value = function().values[at.value];
  const NodeId result = scope_.node(at);
  const bool blocks = value.numbers[0] != 0;
  bool relevant = value.case_count() == 0 && blocks && !precision_.lock;
  for (std::size_t index = 0; index < value.case_count(); ++index) {
    relevant = matters(scope_.operand(at, 2 * index).node, true) || relevant;
  }
  if (!relevant && wanted_among(result, shapes_.width(value.type)).empty()) {
    return;
  }
  const checker::Local message = out().local();
  const checker::Local ok = out().local();
  std::vector<checker::Case> cases;
  for (std::size_t index = 0; index < value.case_count(); ++index) {
    const Operand channel = scope_.operand(at, 2 * index);
    checker::Case& option = cases.emplace_back(checker::Case{.next = out().label(), .position = out().position});
    option.position.line = value.case_line(index);
    if (!relevant || !is_followed(channel.node)) {
      continue;
    }
    option.channel = channel_of(channel.node);
    option.kind = value.case_sends(index) ? checker::Case::Kind::Send : checker::Case::Kind::Receive;
    if (value.case_sends(index)) {
      option.message = pack(channel.node, 0, scope_.operand(at, 2 * index + 1).node,
                            shapes_.width(catalog_.type(channel.type).elem));
    } else {
      option.received = message;
      option.ok = ok;
    }
  }
  if (!blocks) {
    cases.push_back({.kind = checker::Case::Kind::Default, .next = out().label(), .position = out().position});
  }
  checker::Step& select = out().add(relevant ? Op::Select : Op::Choose);
  if (relevant) {
    select.cases = cases;
    select.may_rest = cases.empty() && (function().name == "main.main" || !scope_.instances()[at.instance].spawned);
  } else {
    std::ranges::transform(cases, std::back_inserter(select.next), &checker::Case::next);
  }

  const Writer::Label after = out().label();
  NodeId received = result + 2;
  for (std::size_t index = 0; index < cases.size(); ++index) {
    out().place(cases[index].next);
    assign(result, Value::constant(index < value.case_count() ? static_cast<std::int64_t>(index) : -1));
    if (index < value.case_count() && !value.case_sends(index)) {
      const Operand channel = scope_.operand(at, 2 * index);
      const std::uint32_t width = shapes_.width(catalog_.type(channel.type).elem);
      if (cases[index].kind == checker::Case::Kind::Receive) {
        assign(result + 1, Value::local(ok));
        settle(result + 1);
        unpack(received, width, channel.node, 0, Value::local(message), Value::local(ok));
      } else {
        from_outside(result + 1);
        from_outside(received, width);
      }
      received += width;
    }
    out().jump(after);
  }
  out().place(after);
}

// What a go or defer statement evaluates at once.
std::vector<NodeId> Translator::inputs_of(const Call& call) const {
  std::vector<Operand> operands = call.arguments;
  for (std::size_t index = 1; call.closure != ir::none && index < function().values[call.closure].operands.size();
       ++index) {
    operands.push_back(scope_.operand({call.at.instance, call.closure}, index));
  }
  const bool closes = !call.targets.empty() && call.targets.front().intrinsic == Intrinsic::Close;
  std::vector<NodeId> inputs = wanted_among(call.callee, closes ? 0 : 2);
  for (const Operand operand : operands) {
    std::ranges::copy(wanted_among(operand.node, shapes_.width(operand.type)), std::back_inserter(inputs));
  }
  return inputs;
}

void Translator::write_call(const Call& call) {
  // Until some target turns out to write a step, there is nothing to choose between.
  if (!acting_[&call]) {
    const std::size_t before = out().size();
    for (const Target& target : call.targets) {
      write_target(call, target, Op::Call);
    }
    if (out().size() > before) {
      raise(acting_[&call]);
    }
    return;
  }
  if (call.mode == CallMode::Call) {
    write_dispatch(call);
    return;
  }
  const Op op = call.mode == CallMode::Go ? Op::Spawn : Op::Defer;
  if (op == Op::Defer && function().kind == ir::FunctionKind::LoopBody) {
    out().give_up("a defer statement in the body of a range over a function");
  } else if (call.targets.size() == 1 && call.targets.front().kind == Target::Kind::Entered) {
    write_target(call, call.targets.front(), op);
  } else {
    const std::vector<NodeId> inputs = inputs_of(call);
    const checker::ProcedureId later = write_procedure(function().name, inputs, [&] { write_dispatch(call); });
    std::vector<Value> arguments;
    std::ranges::transform(inputs, std::back_inserter(arguments), [&](NodeId input) { return use(input); });
    out().add(op, std::move(arguments)).callee = later;
  }
}

void Translator::write_dispatch(const Call& call) {
  const Writer::Label after = out().label();
  for (const Target& target : call.targets) {
    if (&target == &call.targets.back()) {
      write_target(call, target, Op::Call);
      break;
    }
    out().when(out().compute(Op::Equal, {use(call.callee), tag_value(target.tag)}), [&] {
      write_target(call, target, Op::Call);
      out().jump(after);
    });
  }
  out().place(after);
}

void Translator::write_target(const Call& call, const Target& target, Op op) {
  const std::uint32_t result_width = shapes_.width(call.result.type);
  if (target.kind == Target::Kind::Outside) {
    from_outside(call.result.node, result_width);
    return;
  }
  if (target.tag.kind == Atom::Kind::Type) {
    unbox(target.arguments[0].node, call.callee + 1, target.tag.id);
  }
  if (target.kind == Target::Kind::Intrinsic) {
    write_intrinsic(call, target);
    return;
  }

  const Instance& callee = scope_.instances()[target.instance];
  const bool active = progress_[target.instance].active;
  std::vector<NodeId> unreturned;
  for (const NodeId lane : wanted_among(call.result.node, result_width)) {
    const NodeId returned = callee.results + lane - call.result.node;
    if (constant(returned) || !is_followed(returned) ||
        (!active && std::ranges::all_of(sets_.atoms(returned), &Atom::is_unknown))) {
      unreturned.push_back(lane);
    } else {
      want(returned);
    }
  }
  if (active) {
    const ir::Function& body = catalog_.function(callee.function);
    std::vector<NodeId> given;
    for (const Operand argument : target.arguments) {
      for (std::uint32_t lane = 0; lane < shapes_.width(argument.type); ++lane) {
        given.push_back(argument.node + lane);
      }
    }
    const std::size_t first_capture = given.size();
    for (std::int32_t index = 1; call.closure != ir::none && index <= body.captures; ++index) {
      const Operand captured = scope_.operand({call.at.instance, call.closure}, index);
      for (std::uint32_t lane = 0; lane < shapes_.width(captured.type); ++lane) {
        given.push_back(captured.node + lane);
      }
    }
    std::vector<Value> arguments;
    for (const NodeId parameter : parameters_of(target.instance)) {
      const std::size_t lane = parameter - callee.values;
      const std::vector<NodeId> cells =
          lane < given.size() ? std::vector<NodeId>()
                              : cells_at(
                                    call.callee + 1, lane - first_capture,
                                    [&](const Object& captures) { return captures.function == callee.function; });
      arguments.push_back(lane < given.size() ? use(given[lane])
                          : cells.empty()     ? Value::unknown()
                                              : out().compute(Op::Load, {use(call.callee + 1), slot_of(cells)}));
    }
    std::vector<checker::Local> results;
    for (const NodeId returned : wanted_among(callee.results, op == Op::Call ? callee.result_count : 0)) {
      const NodeId lane = call.result.node + returned - callee.results;
      results.push_back(result_width > 0 && wanted_[lane] ? local(lane) : checker::discard);
    }
    const bool throws = progress_[target.instance].throws && call.mode == CallMode::Call &&
                        scope_.instances()[call.at.instance].unwinds;
    if (throws) {
      results.push_back(out().local());
    }
    out().add(op, std::move(arguments), results).callee = target.instance;
    if (throws) {
      out().when(Value::local(results.back()), [&] { write_panic(call.at); });
    }
  }
  for (const NodeId lane : unreturned) {
    const auto known = constant(callee.results + lane - call.result.node);
    known ? assign(lane, *known) : from_outside(lane);
  }
}

void Translator::write_intrinsic(const Call& call, const Target& target) {
  using enum Intrinsic;
  const Intrinsic intrinsic = target.intrinsic;
  const NodeId result = call.result.node;
  const std::uint32_t result_width = shapes_.width(call.result.type);
  const auto offset_of = [&](std::string_view field) {
    const ir::TypeId whole = catalog_.type(target.arguments[0].type).elem;
    return shapes_.offset(whole, field_named(catalog_.type(whole), field));
  };
  if (precision_.lock && acts_on_lock(intrinsic)) {
    const ir::Value& value = function().values[call.at.value];
    if (catalog_.intrinsic(function(), value) == intrinsic &&
        catalog_.field_of(function(), value.operands[1]) == precision_.lock) {
      write_borrowed_lock(call, target);
      return;
    }
  }
  if (intrinsic >= NewTimer && intrinsic <= AfterFunc) {
    write_timer(call, target);
  } else if (intrinsic >= Background && intrinsic <= Cancel) {
    write_context(call, target);
  } else if (intrinsic >= AtomicLoad && intrinsic <= AtomicCompareAndSwap) {
    write_atomic(call, target);
  } else if (intrinsic == Panics && call.mode == CallMode::Call && panics_matter()) {
    start_panic(call.at);
  } else if (intrinsic >= Goexit) {
    if (progress_[call.at.instance].active || intrinsic == Goexit) {
      out().add(intrinsic == Goexit ? Op::Goexit : Op::Exit);
    }
  } else if (intrinsic == Prints) {
    for (const CallId printed : target.printed) {
      write_call(scope_.calls()[printed]);
    }
    from_outside(result, result_width);
  } else if (intrinsic == ErrorsIs) {
    if (result_width > 0 && wanted_[result]) {
      assign(result, compare_interfaces(target.arguments[0].node, target.arguments[1].node));
    }
  } else if (intrinsic == OnceDo) {
    const Call& nested = scope_.calls()[target.nested];
    if (matters(target.object, true) || acting_[&nested]) {
      out().when(out().compute(Op::OnceBegin, {use(target.object)}), [&] {
        write_call(nested);
        out().add(Op::OnceEnd, {use(target.object)});
      });
    } else {
      write_call(nested);
    }
  } else if (intrinsic > Close ||
             !matters(target.object, intrinsic != StopTimer && intrinsic != ResetTimer && intrinsic != GroupAdd)) {
    from_outside(result, result_width);
  } else if (intrinsic == GroupAdd || intrinsic == GroupDone) {
    if (intrinsic == GroupAdd) {
      note_count(target.arguments[1].node);
    }
    out().add(Op::WaitGroupAdd,
              {use(target.object), intrinsic == GroupAdd ? use(target.arguments[1].node) : Value::constant(-1)});
  } else {
    if (intrinsic >= CondWait && intrinsic <= ResetTimer) {
      load(target.object, target.arguments[0].node, offset_of(intrinsic < StopTimer ? "notify" : "C"));
    }
    if (intrinsic == CondWait) {
      load(target.locker_box, target.arguments[0].node, offset_of("L") + 1);
      load(target.locker, target.locker_box, 0);
      out().add(Op::CondWait, {use(target.object), use(target.locker)});
      return;
    }
    const bool answers = result_width > 0 && wanted_[result];
    const auto operate = [&] {
      out()
          .add(operation_of(intrinsic), {use(target.object)}, {answers ? local(result) : checker::discard})
          .results.resize(answers ? 1 : 0);
    };
    // A timer that has fired stays ready until its tick is received.
    const auto leave_tick = [&] {
      if (intrinsic == ResetTimer) {
        operate();
      }
      if (answers) {
        assign(result, Value::nil());
      }
    };
    may_be_stale(target.object) ? out().choose({operate, leave_tick}) : operate();
    if (answers) {
      settle(result);
    }
  }
}

// Two operations are on the same lock if their receivers may hold the same things, and where that leaves a choice,
// as between the elements of a slice, are written alike. A Once is a lock around its call.
void Translator::write_borrowed_lock(const Call& call, const Target& target) {
  std::set<Atom> identity(sets_.atoms(target.object).begin(), sets_.atoms(target.object).end());
  identity.erase(Atom{});
  std::string name = "lock";
  bool stands_for_several = false;
  for (const Atom atom : identity) {
    const Object& object = scope_.objects()[atom.id];
    result_.vague_locks |= identity.size() > 1 || object.many || atom.kind == Atom::Kind::Inside;
    stands_for_several |= identity.size() > 1 || object.many || is_element(scope_, atom.id);
    result_.shifting_locks |= scope_.is_rewritten(atom.id);
    name += precision_.one_lock ? "" : fmt::format(" {}+{}", atom.id, atom.offset);
  }
  if (stands_for_several && !precision_.one_lock) {
    name += expression_of(scope_, {call.at.instance, function().values[call.at.value].operands[1]});
  }
  changed_ |= borrowed_.insert(name).second;
  changed_ |= target.intrinsic == Intrinsic::RLock && !std::exchange(reads_borrowed_, true);
  const Value mutex = out().compute(Op::Load, {Value::shared(), shared_slot(name)});
  if (target.intrinsic == Intrinsic::OnceDo) {
    out().add(Op::Lock, {mutex});
    out().choose({[] {}, [&] { write_call(scope_.calls()[target.nested]); }});
    out().add(Op::Unlock, {mutex});
  } else if (shapes_.width(call.result.type) > 0) {
    out().add(operation_of(target.intrinsic), {mutex}, {local(call.result.node)});
  } else {
    out().add(operation_of(target.intrinsic), {mutex});
  }
}

void Translator::write_timer(const Call& call, const Target& target) {
  const NodeId result = call.result.node;
  const bool returned = call.result.type != ir::none && wanted_[result];
  const Call* nested = target.nested == ir::none ? nullptr : &scope_.calls()[target.nested];
  const bool own = scope_.inside(sets_.atoms(target.object).front()) != nullptr;
  if (nested != nullptr && own && !acting_[nested]) {
    write_call(*nested);
  }
  const bool calls = nested != nullptr && own && acting_[nested];
  if (!returned && !calls) {
    return;
  }
  const bool periodic = target.intrinsic == Intrinsic::NewTicker || target.intrinsic == Intrinsic::Tick;
  const Value timer = own ? out().compute(Op::NewTimer, {Value::constant(periodic ? 1 : 0)}) : Value::unknown();
  if (calls) {
    std::vector<NodeId> inputs = inputs_of(*nested);
    std::vector<Value> arguments;
    std::ranges::transform(inputs, std::back_inserter(arguments), [&](NodeId input) { return use(input); });
    inputs.push_back(target.object);
    arguments.push_back(timer);
    const checker::ProcedureId waiter = write_procedure("time.AfterFunc", inputs, [&] {
      const Writer::Label wait = out().label();
      out().place(wait);
      out().add(Op::Receive, {Value::local(local(target.object))}).may_rest = true;
      write_call(*nested);
      if (scope_.objects()[sets_.atoms(target.object).front().id].used) {
        out().jump(wait);
      }
    });
    out().add(Op::Spawn, std::move(arguments)).callee = waiter;
  }
  if (returned) {
    const ObjectId made = std::ranges::find(sets_.atoms(result), Atom::Kind::Inside, &Atom::kind)->id;
    assign(result, scope_.objects()[made].kind == Object::Kind::Primitive
                       ? timer
                       : make(made, [&](std::uint32_t offset) { return offset == 0 ? timer : Value::nil(); }));
    if (any_atom(result, [](Atom atom) { return atom.kind == Atom::Kind::Known; })) {
      stand_at(call.at, Origin::Role::Doubt);
      out().when(out().compute(Op::LessEqual, {use(target.arguments[0].node), Value::constant(0)}),
                 [&] { assign(result, Value::nil()); });
      stand_at(call.at);
    }
  }
}

void Translator::write_context(const Call& call, const Target& target) {
  using enum Intrinsic;
  const NodeId result = call.result.node;
  const std::uint32_t width = shapes_.width(call.result.type);
  const auto context = [&] {
    return is_followed(target.object) ? use((target.function == ir::none ? call.callee : target.arguments[0].node) + 1)
                                      : Value::unknown();
  };
  if (target.intrinsic == Cancel) {
    if (any_atom(target.object,
                 [&](Atom atom) { return scope_.inside(atom) != nullptr && watched_.contains(atom.id); })) {
      out().add(Op::Cancel, {context()});
    }
    return;
  }
  if (width == 0) {
    return;
  }
  if (target.intrinsic == WithCancel || target.intrinsic == WithDeadline) {
    const Atom made = sets_.atoms(result + 1).front();
    const Object* own = scope_.inside(made);
    if (own == nullptr || !(wanted_[result + 1] || wanted_[result + 3])) {
      from_outside(result, width);
      return;
    }
    watch(target.object);
    const Value child =
        out().compute(Op::NewContext, {context(), Value::constant(target.intrinsic == WithDeadline ? 1 : 0)});
    assign(result + 1, child);
    assign(result + 3, child);
  } else if (target.intrinsic == ContextErr && wanted_[result]) {
    watch(target.object);
    out().when(
        out().compute(Op::Cancelled, {context()}), [&] { assign(result, Value::constant(foreign_tag)); },
        [&] { assign(result, Value::nil()); });
  } else if (const NodeId channel = target.intrinsic == ContextDone ? result : result + 1;
             target.intrinsic != ContextErr && wanted_[channel]) {
    if (target.intrinsic == ContextDone) {
      watch(target.object);
    }
    assign(channel, context());
  }
}

// A context need only be cancelled if something looks at it.
void Translator::watch(NodeId contexts) {
  for (const Atom atom : sets_.atoms(contexts)) {
    changed_ |= atom.kind == Atom::Kind::Inside && watched_.insert(atom.id).second;
  }
}

void Translator::write_atomic(const Call& call, const Target& target) {
  using enum Intrinsic;
  const NodeId pointer = target.arguments[0].node;
  const NodeId result = call.result.node;
  const bool reads = shapes_.width(call.result.type) > 0 && wanted_[result];
  const std::vector<NodeId> cells = cells_at(pointer, 0);
  if (target.intrinsic == AtomicLoad) {
    if (reads) {
      load(result, pointer, 0);
    }
  } else if (cells.empty() || is_erased(cells.front(), false)) {
    stand_at(call.at, cells.empty() ? Origin::Role::Source : Origin::Role::Doubt);
    from_outside(result, shapes_.width(call.result.type));
  } else if (reads || any_wanted(cells)) {
    std::vector<Value> operands{use(pointer), slot_of(cells)};
    for (const Operand argument : std::span(target.arguments).subspan(1)) {
      operands.push_back(use(argument.node));
    }
    const Op op = target.intrinsic == AtomicStore  ? Op::Store
                  : target.intrinsic == AtomicAdd  ? Op::FetchAdd
                  : target.intrinsic == AtomicSwap ? Op::Swap
                                                   : Op::CompareAndSwap;
    out().add(op, std::move(operands), reads ? std::vector{local(result)} : std::vector<checker::Local>());
  }
}

}  // namespace chanwatch::fragments
