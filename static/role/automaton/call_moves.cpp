#include "static/role/automaton/call_moves.hpp"

#include <algorithm>

#include "static/go/types.hpp"

namespace chanwatch::role {
namespace {

using ir::Op;
using Kind = Move::Kind;

constexpr std::size_t deepest = 32;
constexpr std::size_t most_deferred = 16;
constexpr std::size_t largest_inspector = 200;  // In SSA values.
constexpr std::ptrdiff_t deepest_helper = 2;

}  // namespace

CallMoves::CallMoves(Operations& operations, InstanceId root, const Interest& interest, States& states,
                     Evaluator& evaluator, Unwinder& unwinder, const ChannelMoves& channels)
    : operations_(operations),
      root_(root),
      interest_(interest),
      states_(states),
      evaluator_(evaluator),
      unwinder_(unwinder),
      channels_(channels) {
  std::vector<InstanceId> users;
  for (const Operation& operation : operations_.all()) {
    if (interest_.matters(operation)) {
      users.push_back(operation.instance);
    }
  }
  acting_ = operations_.leading_to(std::move(users), [&](InstanceId callee, ir::CallMode mode) {
    const bool is_new_session = callee == root_ && mode == ir::CallMode::Go;
    return !interest_.others.contains(callee) && !is_new_session;
  });
}

bool CallMoves::acts(const Frame& frame, ir::ValueId call) const {
  const bool starts = operations_.mode_of(frame.instance, call) == ir::CallMode::Go;
  return std::ranges::any_of(operations_.at(frame.instance, call),
                             [&](const Operation* operation) { return interest_.matters(*operation); }) ||
         std::ranges::any_of(flow_.targets_of({frame.instance, call}).callees, [&](InstanceId callee) {
           return acting_.contains(callee) && !interest_.others.contains(callee) && !(starts && callee == root_);
         });
}

// A small function may tell a message's type, or what it makes of an input, or whether it has failed.
bool CallMoves::is_worth_entering(Stack& stack, ir::ValueId call, InstanceId callee) {
  if (!flow_.has_code(callee) || interest_.others.contains(callee)) {
    return false;
  }
  if (acting_.contains(callee) || (unwinder_.recoverable(stack) != nullptr && unwinder_.panics().may_recover(callee))) {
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
    return evaluator_.fact(frame, operand).kind == Fact::Kind::Typed &&
           channels_.is_message_type(flow_[{frame.instance, operand}].type);
  };
  const auto is_input = [&](ir::ValueId operand) { return evaluator_.fact(frame, operand).input != 0; };
  const auto is_telling = [&](ir::TypeId type) {
    return program.types[type].kind == ir::TypeKind::Interface || program.types[type].name == "bool";
  };
  const std::vector<ir::TypeId>& results = program.types[function.signature].results;
  const auto helpers =
      std::ranges::count_if(stack, [&](const Frame& each) { return !acting_.contains(each.instance); });
  return (!results.empty() && std::ranges::any_of(flow_[frame.site()].uses(), is_message)) ||
         (interest_.largest_count > 0 && helpers < deepest_helper &&
          (std::ranges::any_of(results, is_telling) || ((!results.empty() || unwinder_.is_guarded(stack)) &&
                                                        std::ranges::any_of(flow_[frame.site()].uses(), is_input))));
}

// A go or defer statement.
std::optional<Node> CallMoves::postpone(Stack& stack, ir::ValueId id) {
  Frame& frame = stack.back();
  const Site site{frame.instance, id};
  const bool starts = ir::is_call(flow_[site], ir::CallMode::Go);
  if (!acts(frame, id)) {
    const std::vector<InstanceId>& callees = flow_.targets_of(site).callees;
    const bool counts = !starts && (unwinder_.panics().may_recover(site) ||
                                    unwinder_.may_cut_short(stack, id, callees, Unwinding::Exit) ||
                                    unwinder_.may_cut_short(stack, id, callees, Unwinding::Panic));
    // A second round of a loop adds one more chance to panic or recover, and a third nothing new.
    if (counts && std::ranges::count(frame.deferred, id) < 2) {
      frame.deferred.push_back(id);
    }
    return std::nullopt;
  }
  if (starts || frame.deferred.size() >= most_deferred) {
    return Node{
        {states_.end(stack, Kind::Unknown,
                     starts ? "it leaves messages to a goroutine that has no role" : "it defers messages in a loop")}};
  }
  frame.deferred.push_back(id);
  return std::nullopt;
}

// The calls that end the function, or that cannot be followed.
std::optional<Node> CallMoves::call_known(Stack& stack, ir::ValueId id) {
  const Frame& frame = stack.back();
  const alias::Targets& targets = flow_.targets_of({frame.instance, id});
  const ir::Function* named = flow_.named_callee({frame.instance, id});
  const stdlib::Function library = flow_.library_callee({frame.instance, id});
  if (library.is(stdlib::Operation::Panic)) {
    return Node{{unwinder_.panic(stack)}};
  }
  if (library.is(stdlib::Operation::Exit, stdlib::Operation::Fatal)) {
    return Node{{states_.end(stack, Kind::Panic)}};
  }
  if (library.is(stdlib::Operation::Goexit, stdlib::Operation::EndTest)) {
    return Node{{unwinder_.begin_unwinding(stack, Unwinding::Exit)}};
  }
  if ((targets.repeats || (named != nullptr && (targets.optional || library.package == stdlib::Package::Sync))) &&
      acts(frame, id)) {
    return Node{
        {states_.end(stack, Kind::Unknown, "it leaves messages to a function that the standard library calls")}};
  }
  if (std::ranges::any_of(targets.callees, [&](InstanceId callee) {
        return !flow_.has_code(callee) && (acting_.contains(callee) || frame.unwinding == Unwinding::Panic);
      })) {
    return Node{{states_.end(stack, Kind::Unknown, "it calls a function by reflection")}};
  }
  return std::nullopt;
}

std::optional<Node> CallMoves::call(Stack& stack, ir::ValueId id) {
  Frame& frame = stack.back();
  const ir::Value& value = flow_[{frame.instance, id}];
  const bool is_deferred = id != frame.at;
  if (!ir::is_call(value, ir::CallMode::Call) && !is_deferred) {
    return postpone(stack, id);
  }
  frame.deferred.resize(frame.deferred.size() - (is_deferred ? 1 : 0));
  Node node;
  const Operation* closing = nullptr;
  for (const Operation* operation : operations_.at(frame.instance, id)) {
    if (interest_.matters(*operation) && operation->is_reflected) {
      return Node{{states_.end(stack, Kind::Unknown, "it communicates by reflection")}};
    }
    closing = interest_.matters(*operation) ? operation : closing;
  }
  if (std::optional<Node> known = call_known(stack, id)) {
    return known;
  }
  if (ir::is_builtin(value, ir::BuiltinName::Recover) && !is_deferred) {
    unwinder_.recover(stack);
    return std::nullopt;
  }
  const alias::Targets& targets = flow_.targets_of({frame.instance, id});
  const auto invoke = ir::as_if<ir::Invoke>(value);
  const Fact receiver = invoke ? evaluator_.fact(frame, invoke->callee) : Fact{};
  const ir::FunctionId method =
      receiver.kind == Fact::Kind::Typed
          ? ir::method_of(operations_.program(), static_cast<ir::TypeId>(receiver.number), invoke->selector)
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
    if (!is_only_close && unwinder_.may_cut_short(stack, id, skipped, how)) {
      node.moves.push_back(unwinder_.begin_unwinding(stack, how));
    }
  }
  if (may_pass) {
    if (!is_deferred) {
      evaluator_.take_results(stack, id);
    }
    if (node.moves.empty() && !is_deferred && closing == nullptr) {
      return std::nullopt;
    }
    frame.at += is_deferred ? 0 : 1;
    Move& move = node.moves.emplace_back(states_.to(stack, closing == nullptr ? Kind::Silent : Kind::Close));
    move.operation = closing;
    move.position = closing == nullptr ? Position() : operations_.position_of(frame.instance, closing->line);
  }
  for (Move& move : node.moves) {
    if (node.moves.size() > 1) {
      move.kind = move.kind == Kind::Silent ? Kind::Choice : move.kind;
      move = states_.unsure(std::move(move));
    }
  }
  return node;
}

bool CallMoves::is_tail_call(const Frame& frame) {
  Frame next = frame;
  for (++next.at; flow_[next.site()].op == Op::Jump && next.at > frame.at;) {
    const ir::ValueId from = next.at;
    evaluator_.jump(next, 0);
    if (next.at <= from && flow_[next.site()].op != Op::Return) {
      return false;
    }
  }
  const auto last = ir::as_if<ir::Return>(flow_[next.site()]);
  return frame.deferred.empty() && last &&
         (last->results.empty() || (last->results.size() == 1 && last->results[0] == frame.at));
}

Move CallMoves::enter(Stack stack, ir::ValueId call, InstanceId callee) {
  const ir::Function& function = operations_.function_of(callee);
  Frame& caller = stack.back();
  const ir::Value& value = flow_[{caller.instance, call}];
  Frame frame{.instance = callee, .at = function.blocks.front().first, .called_by = call};
  const std::span<const ir::ValueId> given = arguments_of(value);
  const bool is_direct =
      call == caller.at && function.params == std::ssize(given) && !flow_.targets_of({caller.instance, call}).optional;
  // A method is given what the interface holds, of which nothing is known.
  for (ir::ValueId id = value.op == Op::Invoke ? 1 : 0; is_direct && id < function.params; ++id) {
    frame.facts[{id, 0}] = evaluator_.fact(caller, given[id]);
  }
  const auto is_its = [&](const Frame& each) { return &operations_.function_of(each.instance) == &function; };
  if (is_direct && std::ranges::any_of(stack, is_its) && is_tail_call(caller) &&
      (stack.size() == 1 || stack[stack.size() - 2].unwinding == Unwinding::No)) {
    frame.called_by = caller.called_by;
    frame.knows_environment = caller.knows_environment;
    stack.pop_back();
  } else if (stack.size() == deepest) {
    return states_.end(stack, Kind::Unknown, "it recurses with more to do afterwards");
  } else {
    states_.values_of(caller.instance).forget_dead(caller.facts, caller.at + 1);
  }
  stack.push_back(std::move(frame));
  return states_.to(std::move(stack));
}

Move CallMoves::leave(Stack stack) {
  if (stack.size() == 1) {
    return states_.end(stack, Kind::Return);
  }
  const Frame callee = std::move(stack.back());
  stack.pop_back();
  if (Frame& caller = stack.back(); callee.called_by == caller.at) {
    if (callee.unwinding == Unwinding::No && !flow_.targets_of(caller.site()).optional) {
      for (std::size_t index = 0; const ir::ValueId result : flow_.as<ir::Return>(callee.site()).results) {
        caller.facts[{caller.at, index++}] = evaluator_.fact(callee, result);
      }
    }
    ++caller.at;
  }
  return states_.to(std::move(stack));
}

}  // namespace chanwatch::role
