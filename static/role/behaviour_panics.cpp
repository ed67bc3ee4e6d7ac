// A panic is followed only where something may recover it. Any other ends the process, and with it the session.
#include <algorithm>
#include <utility>

#include "static/role/behaviour.hpp"

namespace chanwatch::role {

using ir::Op;
using Kind = Move::Kind;

// runtime.Goexit in a deferred call also stops a panic.
bool Behaviour::is_guarded(const Stack& stack) const {
  const auto stops_panics = [&](Site deferral) {
    return panics_.may_recover(deferral) || panics_.may_exit(deferral) ||
           std::ranges::any_of(flow_.targets_of(deferral).callees,
                               [&](InstanceId each) { return panics_.may_exit(each); });
  };
  return is_recovered_above_ || std::ranges::any_of(stack, [&](const Frame& frame) {
           return std::ranges::any_of(frame.deferred,
                                      [&](ir::ValueId id) { return stops_panics({frame.instance, id}); });
         });
}

Move Behaviour::panic(Stack stack, std::string note) {
  return is_guarded(stack) ? begin_unwinding(std::move(stack), Unwinding::Panic)
                           : end(stack, Kind::Panic, std::move(note));
}

Move Behaviour::begin_unwinding(Stack stack, Unwinding why) {
  const Position position = end(stack, Kind::Panic).position;
  Frame& frame = stack.back();
  frame.facts.clear();
  frame.is_checked = false;
  frame.unwinding = std::max(frame.unwinding == Unwinding::Exit ? Unwinding::Exit : Unwinding::Panic, why);
  Move move = to(std::move(stack));
  move.position = position;
  move.note = why == Unwinding::Exit ? "calls runtime.Goexit" : "panics";
  return move;
}

// Calls are checked as they are made, when it is known which callees are entered.
std::optional<Behaviour::Node> Behaviour::check_for_panic(Stack& stack) {
  Frame& frame = stack.back();
  const ir::Value& value = value_at(frame);
  if (std::exchange(frame.is_checked, false) || value.is_call() || value.op == Op::Panic || !is_guarded(stack)) {
    return std::nullopt;
  }
  const bool needs_only_operand = value.op == Op::TypeAssert || value.op == Op::FieldAddr || value.op == Op::Load;
  const Fact operand = needs_only_operand ? fact(frame, value.operands[0]) : Fact{};
  if ((value.op == Op::TypeAssert ? operand.tells_type() : operand.kind == Fact::Kind::NotNil) ||
      !panics_.may_fail({frame.instance, frame.at})) {
    return std::nullopt;
  }
  Move failure = unsure(panic(stack));
  frame.is_checked = true;
  return Node{{unsure(to(stack, Kind::Choice)), std::move(failure)}};
}

// By the call itself, or by one of the callees that are not entered.
bool Behaviour::may_cut_short(const Stack& stack, ir::ValueId call, std::span<const InstanceId> skipped,
                              Unwinding how) {
  const Site site{stack.back().instance, call};
  if (how == Unwinding::Exit) {
    return panics_.may_exit(site) ||
           std::ranges::any_of(skipped, [&](InstanceId each) { return panics_.may_exit(each); });
  }
  const bool has_receiver = flow_[site].op == Op::Invoke && flow_.passes_operands(site) &&
                            fact(stack.back(), flow_[site].operands[0]).kind >= Fact::Kind::Typed;
  return is_guarded(stack) &&
         ((!has_receiver && panics_.may_fail(site)) ||
          std::ranges::any_of(skipped, [&](InstanceId each) { return panics_.may_panic(site, each); }));
}

// The frame whose panic a function can recover if the last frame calls it. Wrappers do not count as callers.
Behaviour::Frame* Behaviour::recoverable(Stack& stack) const {
  const auto caller = std::find_if(stack.rbegin(), stack.rend(), [&](const Frame& frame) {
    return frame.unwinding != Unwinding::No || flow_.function_of(frame.instance).kind != ir::FunctionKind::Wrapper;
  });
  return caller != stack.rend() && caller->unwinding == Unwinding::Panic ? &*caller : nullptr;
}

Behaviour::Node Behaviour::unwind(Stack stack) {
  if (const Frame& frame = stack.back(); !frame.deferred.empty()) {
    return call(stack, frame.deferred.back()).value();
  }
  const Unwinding why = stack.back().unwinding;
  if (stack.size() == 1) {
    return {{end(stack, why == Unwinding::Panic && !is_recovered_above_ ? Kind::Panic : Kind::Return)}};
  }
  if (why == Unwinding::Recovered) {
    return {{leave(std::move(stack))}};
  }
  stack.pop_back();
  Move move = begin_unwinding(std::move(stack), why);
  move.note.clear();
  return {{move}};
}

}  // namespace chanwatch::role
