#include "collector/locks/call.hpp"

#include <algorithm>

namespace chanwatch::locks {
namespace {

constexpr int most_forwarders = 3;

}  // namespace

Call::Call(const Routines& routines, const Flow& flow, const Block& block)
    : callee(block.callee != nullptr ? block.callee : routines.function_of(block.subject)),
      code(block.subject),
      arguments(block.arguments),
      slots(block.slots.get()),
      callee_frame(flow.frame + -(flow.size + 8)),
      origin(flow.origin_of(block)),
      after(block.after) {}

Call::Call(Routines& routines, const Flow& flow, Value closure, const Block* block) {
  if (block != nullptr) {
    slots = block->slots.get();
    origin = flow.origin_of(*block);
    after = block->after;
  }
  arguments[machine::closure_register] = closure;
  Terms& terms = routines.terms();
  code = translate(terms, terms.load(terms.argument(machine::closure_register), 8, {}));
  callee = routines.function_of(code);
}

Value Call::translate(Terms& terms, Value of_callee) const {
  const Term term = terms[of_callee.term];
  Value own;
  if (term.kind == Term::Kind::Fixed) {
    own = {of_callee.term};
  } else if (term.kind == Term::Kind::Argument) {
    own = arguments[term.index];
  } else if (term.kind == Term::Kind::Load) {
    const bool is_argument = terms[term.left.term].kind == Term::Kind::Frame;
    const Value place = is_argument ? callee_frame + term.left.offset : translate(terms, term.left);
    const Slot* slot = slots == nullptr ? nullptr : slot_at(*slots, place);
    own = slot != nullptr && slot->size >= term.size ? terms.compute(Operator::Truncate, term.size, slot->value)
          : is_argument                              ? Value{}
                                                     : terms.load(place, term.size, origin);
  } else if (term.kind == Term::Kind::Computed) {
    const bool tests = term.op >= Operator::Equal;
    const Value left = translate(terms, term.left);
    own = terms.compute(tests ? Operator::Compare : term.op, term.size, left, translate(terms, term.right));
    own = tests ? terms.compute(term.op, term.size, own) : own;
  }
  return own + of_callee.offset;
}

Call Call::forward(Routines& routines, const Effect& effect) const {
  const Block& inner = effect.forwarder->blocks[effect.forwarded];
  Call call = *this;
  call.code = translate(routines.terms(), inner.subject);
  call.callee = routines.function_of(call.code);
  call.callee_frame = {};
  call.after = routines.is_own_line(inner.after) ? inner.after : after;
  std::ranges::transform(inner.arguments, call.arguments.begin(),
                         [&](Value each) { return translate(routines.terms(), each); });
  return call;
}

Call without_forwarders(Routines& routines, const Flow& flow, Call call) {
  for (int count = 0; count < most_forwarders && call.callee != nullptr && routines.is_small(*call.callee); ++count) {
    const Effect& effect = routines.effect_of(*call.callee, flow.function, shallow);
    if (effect.forwarder == nullptr) break;
    call = call.forward(routines, effect);
  }
  return call;
}

Value deferred_closure(Routines& routines, const Block& block) {
  if (block.meaning == CallMeaning::DeferClosure) return block.arguments[0];
  const StructLayout* record = routines.binary().runtime_struct("runtime._defer");
  const Slot* slot = slot_at(*block.slots, block.arguments[0] + record->fields.at("fn").offset);
  return slot == nullptr ? Value{} : slot->value;
}

std::vector<Value> closures_in(Routines& routines, const Flow& flow, const Block& block) {
  std::vector<Value> closures;
  for (const Slot& slot : *block.kept_slots) {
    const Value closure = slot.value.term == image_term && routines.function_of(slot.value) != nullptr ? slot.place
                          : slot.value.term == image_term                                              ? slot.value
                                                                                                       : Value{};
    if (closure.term != unknown_term && Call(routines, flow, closure, &block).callee != nullptr) {
      closures.push_back(closure);
    }
  }
  return closures;
}

}  // namespace chanwatch::locks
