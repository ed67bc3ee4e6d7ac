#include <algorithm>

#include "static/fragments/facts/intrinsics.hpp"
#include "static/role/behaviour.hpp"

namespace chanwatch::role {
namespace {

using fragments::Intrinsic;
using ir::Op;
using Kind = Move::Kind;

constexpr std::size_t deepest = 32;
constexpr std::size_t most_deferred = 16;
constexpr std::size_t largest_inspector = 200;  // In SSA values.
constexpr std::ptrdiff_t deepest_helper = 2;

}  // namespace

bool Behaviour::acts(const Frame& frame, ir::ValueId call) const {
  const bool starts = operations_.mode_of(frame.instance, call) == ir::CallMode::Go;
  return std::ranges::any_of(operations_.at(frame.instance, call),
                             [&](const Operation* operation) { return interest_.matters(*operation); }) ||
         std::ranges::any_of(
             operations_.analysis().instances()[frame.instance].calls.at(call)->callees, [&](InstanceId callee) {
               return acting_.contains(callee) && !interest_.others.contains(callee) && !(starts && callee == root_);
             });
}

// A small function may tell a message's type, or what it makes of an input, or whether it has failed.
bool Behaviour::is_worth_entering(Stack& stack, ir::ValueId call, InstanceId callee) {
  if (!flow_.has_code(callee) || interest_.others.contains(callee)) {
    return false;
  }
  if (acting_.contains(callee) || (recoverable(stack) != nullptr && panics_.may_recover(callee))) {
    return true;
  }
  const Frame& frame = stack.back();
  const ir::Program& program = operations_.program();
  const ir::Function& function = operations_.function_of(callee);
  if (function.values.size() > largest_inspector || program.origin_of(function) == ir::Origin::Standard ||
      stack.size() >= deepest / 4 || call != frame.at) {
    return false;
  }
  const auto is_message = [&](ir::ValueId operand) {
    return fact(frame, operand).kind == Fact::Kind::Typed && carriers_.contains(flow_[{frame.instance, operand}].type);
  };
  const auto is_input = [&](ir::ValueId operand) { return fact(frame, operand).input != 0; };
  const auto is_telling = [&](ir::TypeId type) {
    return program.types[type].kind == ir::TypeKind::Interface || program.types[type].name == "bool";
  };
  const std::vector<ir::TypeId>& results = program.types[function.signature].results;
  const auto helpers =
      std::ranges::count_if(stack, [&](const Frame& each) { return !acting_.contains(each.instance); });
  return (!results.empty() && std::ranges::any_of(value_at(frame).operands, is_message)) ||
         (interest_.largest_count > 0 && helpers < deepest_helper &&
          (std::ranges::any_of(results, is_telling) ||
           ((!results.empty() || is_guarded(stack)) && std::ranges::any_of(value_at(frame).operands, is_input))));
}

// A go or defer statement.
std::optional<Behaviour::Node> Behaviour::postpone(Stack& stack, ir::ValueId id) {
  Frame& frame = stack.back();
  const Site site{frame.instance, id};
  const bool starts = flow_[site].mode() == ir::CallMode::Go;
  if (!acts(frame, id)) {
    const std::vector<InstanceId>& callees = flow_.targets_of(site).callees;
    const bool counts = !starts && (panics_.may_recover(site) || may_cut_short(stack, id, callees, Unwinding::Exit) ||
                                    may_cut_short(stack, id, callees, Unwinding::Panic));
    // A second round of a loop adds one more chance to panic or recover, and a third nothing new.
    if (counts && std::ranges::count(frame.deferred, id) < 2) {
      frame.deferred.push_back(id);
    }
    return std::nullopt;
  }
  if (starts || frame.deferred.size() >= most_deferred) {
    return Node{{end(stack, Kind::Unknown,
                     starts ? "it leaves messages to a goroutine that has no role" : "it defers messages in a loop")}};
  }
  frame.deferred.push_back(id);
  return std::nullopt;
}

// The calls that end the function, or that cannot be followed.
std::optional<Behaviour::Node> Behaviour::call_known(Stack& stack, ir::ValueId id) {
  const Frame& frame = stack.back();
  const alias::Targets& targets = flow_.targets_of({frame.instance, id});
  const ir::Function* named = flow_.named_callee({frame.instance, id});
  const std::string_view name = named == nullptr ? std::string_view() : named->name;
  const Intrinsic intrinsic = fragments::intrinsic_named(name);
  if (name.starts_with("log.Panic") || name.starts_with("log.(*Logger).Panic")) {
    return Node{{panic(stack)}};
  }
  if (intrinsic == Intrinsic::Exit || intrinsic == Intrinsic::Fatal) {
    return Node{{end(stack, Kind::Panic)}};
  }
  if (intrinsic == Intrinsic::Goexit) {
    return Node{{begin_unwinding(stack, Unwinding::Exit)}};
  }
  if ((targets.repeats || (named != nullptr && (targets.optional || name.starts_with("sync.")))) && acts(frame, id)) {
    return Node{{end(stack, Kind::Unknown, "it leaves messages to a function that the standard library calls")}};
  }
  if (std::ranges::any_of(targets.callees, [&](InstanceId callee) {
        return !flow_.has_code(callee) && (acting_.contains(callee) || frame.unwinding == Unwinding::Panic);
      })) {
    return Node{{end(stack, Kind::Unknown, "it calls a function by reflection")}};
  }
  return std::nullopt;
}

// Runs the call `id`, which is the frame's instruction or the last that it has deferred. Nothing if it has no effect.
std::optional<Behaviour::Node> Behaviour::call(Stack& stack, ir::ValueId id) {
  Frame& frame = stack.back();
  const ir::Value& value = flow_[{frame.instance, id}];
  const bool is_deferred = id != frame.at;
  if (value.mode() != ir::CallMode::Call && !is_deferred) {
    return postpone(stack, id);
  }
  frame.deferred.resize(frame.deferred.size() - (is_deferred ? 1 : 0));
  Node node;
  const Operation* closing = nullptr;
  for (const Operation* operation : operations_.at(frame.instance, id)) {
    if (interest_.matters(*operation) && operation->is_reflected) {
      return Node{{end(stack, Kind::Unknown, "it communicates by reflection")}};
    }
    closing = interest_.matters(*operation) ? operation : closing;
  }
  if (std::optional<Node> known = call_known(stack, id)) {
    return known;
  }
  if (value.op == Op::Builtin && value.texts[0] == "recover" && !is_deferred) {
    Frame own = std::move(frame);
    stack.pop_back();
    Frame* panicking = recoverable(stack);
    own.facts[{id, 0}] = panicking == nullptr               ? Fact{Fact::Kind::Nil}
                         : operations_.program().nil_panics ? Fact{}
                                                            : Fact{Fact::Kind::NotNil};
    if (panicking != nullptr) {
      panicking->unwinding = Unwinding::Recovered;
    }
    stack.push_back(std::move(own));
    return std::nullopt;
  }
  const alias::Targets& targets = flow_.targets_of({frame.instance, id});
  const Fact receiver = value.op == Op::Invoke ? fact(frame, value.operands[0]) : Fact{};
  const ir::FunctionId method =
      receiver.kind == Fact::Kind::Typed
          ? operations_.analysis().layout().method(static_cast<ir::TypeId>(receiver.number), value.numbers[1])
          : ir::none;
  std::vector<InstanceId> skipped;
  for (const InstanceId callee : targets.callees) {
    if (method != ir::none && operations_.analysis().instances()[callee].function != method) {
      continue;
    }
    if (is_worth_entering(stack, id, callee)) {
      node.moves.push_back(enter(stack, id, callee));
    } else {
      skipped.push_back(callee);
    }
  }
  const bool may_pass = targets.optional || !skipped.empty() || node.moves.empty();
  // Whether it closes a message's channel twice is for those who follow the moves.
  const bool is_only_close = closing != nullptr && operations_.on(closing->channels, Action::Close).size() == 1;
  for (const Unwinding how : {Unwinding::Panic, Unwinding::Exit}) {
    if (!is_only_close && may_cut_short(stack, id, skipped, how)) {
      node.moves.push_back(begin_unwinding(stack, how));
    }
  }
  if (may_pass) {
    if (!is_deferred) {
      take_results(stack, id);
    }
    if (node.moves.empty() && !is_deferred && closing == nullptr) {
      return std::nullopt;
    }
    frame.at += is_deferred ? 0 : 1;
    Move& move = node.moves.emplace_back(to(stack, closing == nullptr ? Kind::Silent : Kind::Close));
    move.operation = closing;
    move.position = closing == nullptr ? Position() : operations_.position_of(frame.instance, closing->line);
  }
  for (Move& move : node.moves) {
    if (node.moves.size() > 1) {
      move.kind = move.kind == Kind::Silent ? Kind::Choice : move.kind;
      move = unsure(std::move(move));
    }
  }
  return node;
}

bool Behaviour::is_tail_call(const Frame& frame) {
  Frame next = frame;
  for (++next.at; value_at(next).op == Op::Jump && next.at > frame.at;) {
    const ir::ValueId from = next.at;
    jump(next, 0);
    if (next.at <= from && value_at(next).op != Op::Return) {
      return false;
    }
  }
  const ir::Value& last = value_at(next);
  return frame.deferred.empty() && last.op == Op::Return &&
         (last.operands.empty() || (last.operands.size() == 1 && last.operands[0] == frame.at));
}

Move Behaviour::enter(Stack stack, ir::ValueId call, InstanceId callee) {
  const ir::Function& function = operations_.function_of(callee);
  Frame& caller = stack.back();
  const ir::Value& value = operations_.function_of(caller.instance).values[call];
  Frame frame{.instance = callee, .at = function.blocks.front().first, .called_by = call};
  // A method is given what the interface holds, of which nothing is known.
  const std::int32_t first = value.op == Op::Invoke ? 0 : 1;
  const bool is_direct = call == caller.at && function.params == std::ssize(value.operands) - first &&
                         !operations_.analysis().instances()[caller.instance].calls.at(call)->optional;
  for (std::int32_t operand = 1; is_direct && operand < std::ssize(value.operands); ++operand) {
    frame.facts[{operand - first, 0}] = fact(caller, value.operands[operand]);
  }
  const auto is_its = [&](const Frame& each) { return &operations_.function_of(each.instance) == &function; };
  if (is_direct && std::ranges::any_of(stack, is_its) && is_tail_call(caller) &&
      (stack.size() == 1 || stack[stack.size() - 2].unwinding == Unwinding::No)) {
    frame.called_by = caller.called_by;
    frame.knows_environment = caller.knows_environment;
    stack.pop_back();
  } else if (stack.size() == deepest) {
    return end(stack, Kind::Unknown, "it recurses with more to do afterwards");
  } else {
    values_of(caller.instance).forget_dead(caller.facts, caller.at + 1);
  }
  stack.push_back(std::move(frame));
  return to(std::move(stack));
}

Move Behaviour::leave(Stack stack) {
  if (stack.size() == 1) {
    return end(stack, Kind::Return);
  }
  const Frame callee = std::move(stack.back());
  stack.pop_back();
  if (Frame& caller = stack.back(); callee.called_by == caller.at) {
    const bool is_direct =
        callee.unwinding == Unwinding::No && !flow_.targets_of({caller.instance, caller.at}).optional;
    for (std::size_t index = 0; is_direct && index < value_at(callee).operands.size(); ++index) {
      caller.facts[{caller.at, index}] = fact(callee, value_at(callee).operands[index]);
    }
    ++caller.at;
  }
  return to(std::move(stack));
}

// `result` is where a receive's message goes in the instruction's tuple.
void Behaviour::add_moves(Node& node, const Stack& stack, const Operation& operation, std::size_t result) {
  const ir::Value& value = value_at(stack.back());
  const auto add = [&](Kind kind, ir::TypeId type, const Facts& learnt, bool is_sure = true) {
    Stack next = stack;
    Frame& frame = next.back();
    for (const auto& [key, known] : learnt) {
      frame.facts[key] = known;
    }
    if (value.op == Op::Select) {
      frame.facts[{frame.at, 0}] = Fact::of(static_cast<std::int64_t>(operation.index));
    }
    ++frame.at;
    Move& move = node.moves.emplace_back(is_sure ? to(std::move(next), kind) : unsure(to(std::move(next), kind)));
    move.operation = &operation;
    move.type = type;
    move.position = operations_.position_of(operation.instance, operation.line);
  };
  const ir::ValueId at = stack.back().at;
  if (!interest_.matters(operation)) {
    add(value.op == Op::Select ? Kind::Choice : Kind::Silent, ir::none, {},
        value.op != Op::Select || operations_.is_timeout(operation));
    node.moves.back().note = (operation.action == Action::Send ? "sends on " : "receives from ") + operation.subject;
    return;
  }
  std::vector<ir::TypeId> types = operation.types.empty() ? std::vector{ir::none} : operation.types;
  if (operation.action == Action::Send) {
    const ir::ValueId message = operation.message;
    const Fact held = fact(stack.back(), message);
    if (operation.is_dynamic && held.tells_type()) {
      types = {held.kind == Fact::Kind::Typed ? static_cast<ir::TypeId>(held.number) : ir::none};
    }
    for (const ir::TypeId type : types) {
      add(Kind::Send, type, type == ir::none ? Facts{} : Facts{{{message, 0}, Fact::typed(type)}}, types.size() == 1);
    }
    if (!held.is_known() && types.front() != ir::none && !flow_.is_never_nil({operation.instance, message})) {
      add(Kind::Send, ir::none, {{{message, 0}, {Fact::Kind::Nil}}}, false);
      node.moves.back().is_guess = true;
    }
    return;
  }
  for (const ir::TypeId type : types) {
    const std::int64_t input = input_at({operation.instance, at});
    const Fact payload = type != ir::none       ? Fact{Fact::Kind::Typed, type, input}
                         : operation.is_dynamic ? Fact{}
                                                : calculator_.any(operation.element, input);
    add(Kind::Receive, type, {{{at, result}, payload}, {{at, 1}, Fact::of(1)}});
  }
  const auto may_send_nil = [&](const Operation* send) {
    return send->is_reflected || !flow_.is_never_nil({send->instance, send->message});
  };
  if (types.front() != ir::none &&
      std::ranges::any_of(operations_.on(operation.channels, Action::Send), may_send_nil)) {
    add(Kind::Receive, ir::none, {{{at, result}, {Fact::Kind::Nil}}, {{at, 1}, Fact::of(1)}});
    node.moves.back().is_guess = true;
  }
  if (operation.is_open || !operations_.on(operation.channels, Action::Close).empty()) {
    add(Kind::Closed, ir::none, {{{at, result}, calculator_.zero(operation.element)}, {{at, 1}, Fact::of(0)}});
  }
}

Behaviour::Node Behaviour::communicate(const Stack& stack) {
  const Frame& frame = stack.back();
  const ir::Value& value = value_at(frame);
  const std::vector<const Operation*> operations = operations_.at(frame.instance, frame.at);
  Node node{.has_default = value.op == Op::Select && value.numbers[0] == 0};
  std::size_t result = value.op == Op::Select ? 2 : 0;
  for (const Operation* operation : operations) {
    if (fact(frame, value.operands[2 * operation->index]).kind != Fact::Kind::Nil) {
      add_moves(node, stack, *operation, result);
    }
    result += operation->action == Action::Receive ? 1 : 0;
  }
  // The standard library's own operations are not listed, and may go any way.
  if (node.has_default || operations.empty()) {
    Stack next = stack;
    next.back().facts[{frame.at, 0}] = operations.empty() ? Fact{} : Fact::of(-1);
    ++next.back().at;
    if (value.op != Op::Select || value.case_count() > 0 || node.has_default) {
      // A peer may always be late, but a buffer may always have room.
      const bool is_sure = !operations.empty() && std::ranges::all_of(operations, [&](const Operation* each) {
        return interest_.matters(*each) && (each->action == Action::Receive || operations_.is_unbuffered(*each));
      });
      const Move passing =
          to(std::move(next), operations.empty() && value.op != Op::Select ? Kind::Silent : Kind::Choice);
      Move& move = node.moves.emplace_back(is_sure ? passing : unsure(passing));
      move.position = operations_.position_of(frame.instance, node.has_default ? value.line : 0);
      move.note = "takes the default";
    }
  }
  const auto matters = [&](const Operation* each) { return interest_.matters(*each); };
  if (node.moves.empty() && std::ranges::any_of(operations, matters)) {
    node.moves.push_back(end(stack, Kind::Unknown, "its channel may be nil"));
  }
  return node;
}

}  // namespace chanwatch::role
