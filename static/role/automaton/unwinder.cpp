#include "static/role/automaton/unwinder.hpp"

#include <algorithm>
#include <utility>

namespace chanwatch::role {

using ir::Op;
using Kind = Move::Kind;

// runtime.Goexit in a deferred call also stops a panic.
bool Unwinder::is_guarded(const Stack& stack) const {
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

Move Unwinder::panic(Stack stack, std::string note) {
  return is_guarded(stack) ? begin_unwinding(std::move(stack), Unwinding::Panic)
                           : states_.end(stack, Kind::Panic, std::move(note));
}

Move Unwinder::begin_unwinding(Stack stack, Unwinding why) {
  const Position position = states_.end(stack, Kind::Panic).position;
  Frame& frame = stack.back();
  frame.facts.clear();
  frame.is_checked = false;
  frame.unwinding = std::max(frame.unwinding == Unwinding::Exit ? Unwinding::Exit : Unwinding::Panic, why);
  Move move = states_.to(std::move(stack));
  move.position = position;
  move.note = why == Unwinding::Exit ? "calls runtime.Goexit" : "panics";
  return move;
}

// Calls are checked as they are made, when it is known which callees are entered.
std::optional<Node> Unwinder::check_for_panic(Stack& stack) {
  Frame& frame = stack.back();
  const ir::Value& value = flow_[frame.site()];
  if (std::exchange(frame.is_checked, false) || value.is_call() || value.op == Op::Panic || !is_guarded(stack)) {
    return std::nullopt;
  }
  const bool has_one_operand = value.op == Op::TypeAssert || value.op == Op::FieldAddr || value.op == Op::Load;
  const Fact operand = has_one_operand ? evaluator_.fact(frame, ir::uses_in(value).front().value) : Fact{};
  if ((value.op == Op::TypeAssert ? operand.tells_type() : operand.kind == Fact::Kind::NotNil) ||
      !panics_.may_fail(frame.site())) {
    return std::nullopt;
  }
  Move failure = states_.unsure(panic(stack));
  frame.is_checked = true;
  return Node{{states_.unsure(states_.to(stack, Kind::Choice)), std::move(failure)}};
}

// By the call itself, or by one of the callees that are not entered.
bool Unwinder::may_cut_short(const Stack& stack, ir::ValueId call, std::span<const InstanceId> skipped, Unwinding how) {
  const Site site{stack.back().instance, call};
  if (how == Unwinding::Exit) {
    return panics_.may_exit(site) ||
           std::ranges::any_of(skipped, [&](InstanceId each) { return panics_.may_exit(each); });
  }
  const bool has_receiver = flow_[site].op == Op::Invoke && flow_.passes_operands(site) &&
                            evaluator_.fact(stack.back(), flow_.callee_of(site).value).kind >= Fact::Kind::Typed;
  return is_guarded(stack) &&
         ((!has_receiver && panics_.may_fail(site)) ||
          std::ranges::any_of(skipped, [&](InstanceId each) { return panics_.may_panic(site, each); }));
}

// The frame whose panic a function can recover if the last frame calls it. Wrappers do not count as callers.
Frame* Unwinder::recoverable(Stack& stack) const {
  const auto caller = std::find_if(stack.rbegin(), stack.rend(), [&](const Frame& frame) {
    return frame.unwinding != Unwinding::No || flow_.function_of(frame.instance).kind != ir::FunctionKind::Wrapper;
  });
  return caller != stack.rend() && caller->unwinding == Unwinding::Panic ? &*caller : nullptr;
}

void Unwinder::recover(Stack& stack) const {
  Frame own = std::move(stack.back());
  stack.pop_back();
  Frame* panicking = recoverable(stack);
  own.facts[{own.at, 0}] = panicking == nullptr               ? Fact{Fact::Kind::Nil}
                           : operations_.program().nil_panics ? Fact{}
                                                              : Fact{Fact::Kind::NotNil};
  if (panicking != nullptr) {
    panicking->unwinding = Unwinding::Recovered;
  }
  stack.push_back(std::move(own));
}

}  // namespace chanwatch::role
