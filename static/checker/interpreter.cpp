#include "static/checker/interpreter.hpp"

#include <optional>

#include "static/checker/flow.hpp"

namespace chanwatch::checker {
namespace {

constexpr int steps_between_pauses = 720;  // With many divisors, so that a short endless loop pauses in one place.

void write(Frame& frame, Local local, Value value) {
  if (local != discard) {
    frame.locals[local] = value;
  }
}

void begin_return(Frame& frame, std::span<const Value> results) {
  frame.returning = true;
  frame.locals.assign(results.begin(), results.end());
}

// The result of an operation that needs no object: one on the outside world, or a harmless one on nil.
std::optional<Value> result_without_object(const Step& step, const Frame& frame) {
  if (step.op == Op::Spawn || step.op == Op::Select || step.op == Op::CondWait || makes_object(step.op)) {
    return std::nullopt;
  }
  const Value target = Interpreter::read(frame, step.operands[0]);
  const bool accepts_nil =
      step.op == Op::Length || step.op == Op::Capacity || step.op == Op::Cancel || step.op == Op::Cancelled;
  return target == unknown_value || (target == 0 && accepts_nil) ? std::optional(target) : std::nullopt;
}

}  // namespace

Value Interpreter::read(const Frame& frame, Operand operand) {
  switch (operand.kind) {
    case Operand::Kind::Constant:
      return std::abs(std::int64_t{operand.number}) <= largest_constant ? operand.number : unknown_value;
    case Operand::Kind::Variable:
      return frame.locals[operand.number];
    case Operand::Kind::Shared:
      return shared_value;
    case Operand::Kind::Unknown:
      break;
  }
  return unknown_value;
}

Values Interpreter::read(const Frame& frame, std::span<const Operand> operands) {
  Values values;
  for (const Operand operand : operands) {
    values.push_back(read(frame, operand));
  }
  return values;
}

Frame Interpreter::enter(ProcedureId procedure, std::span<const Value> arguments) const {
  Frame frame{.at = {procedure, 0}, .locals = Values(arguments.begin(), arguments.end())};
  frame.locals.resize(system_.procedures[procedure].locals);
  return frame;
}

void Interpreter::finish(Stack& stack, std::uint32_t way, Value first, Value second) const {
  Frame& frame = stack.frames.back();
  const Step& step = step_at(system_, frame.at);
  stack.phase = 0;
  stack.ticket = 0;
  if (step.op == Op::Select) {
    const Case& option = step.cases[way];
    if (option.kind == Case::Kind::Receive) {
      write(frame, option.received, first);
      write(frame, option.ok, second);
    }
    frame.at.step = option.next;
    return;
  }
  write(frame, result_of(step, 0), first);
  write(frame, result_of(step, 1), second);
  frame.at.step = step.next.empty() ? frame.at.step + 1 : step.next[way];
}

// Pops a frame that has run its deferred calls.
void Interpreter::unwind(Stack& stack) const {
  const Values results = std::move(stack.frames.back().locals);
  stack.frames.pop_back();
  if (stack.frames.empty() || stack.frames.back().returning) {
    return;
  }
  Frame& caller = stack.frames.back();
  const Step& step = step_at(system_, caller.at);
  if (step.op == Op::Call) {
    for (std::size_t i = 0; i < step.results.size(); ++i) {
      write(caller, step.results[i], i < results.size() ? results[i] : unknown_value);
    }
    caller.at.step = step_after(step, caller.at.step);
  }
}

void Interpreter::call(Stack& stack, const Step& step) const {
  Frame& caller = stack.frames.back();
  Frame callee = enter(step.callee, read(caller, step.operands));
  if (caller.deferred.empty() && usage_.is_tail_call(caller.at)) {
    caller = std::move(callee);
  } else {
    stack.frames.push_back(std::move(callee));
  }
}

Stop Interpreter::run(Stack& stack) const {
  for (int budget = steps_between_pauses; !stack.frames.empty(); --budget) {
    Frame& frame = stack.frames.back();
    const std::vector<Step>& steps = system_.procedures[frame.at.procedure].steps;
    if (!frame.returning && frame.at.step == steps.size()) {
      begin_return(frame, {});
    }
    if (!frame.deferred.empty() && (frame.returning || steps[frame.at.step].op == Op::RunDefers)) {
      const DeferredCall deferred = std::move(frame.deferred.back());
      frame.deferred.pop_back();
      stack.frames.push_back(enter(deferred.callee, deferred.arguments));
      continue;
    }
    if (frame.returning) {
      unwind(stack);
      continue;
    }
    if (stack.frames.size() > deepest_stack || frame.deferred.size() > deepest_stack) {
      return Stop::Overflow;
    }
    if (budget <= 0) {
      return Stop::Pause;
    }

    const Step& step = steps[frame.at.step];
    switch (step.op) {
      case Op::Move: {
        const Values values = read(frame, step.operands);
        for (std::size_t i = 0; i < step.results.size(); ++i) {
          write(frame, step.results[i], values[i]);
        }
        frame.at.step = step_after(step, frame.at.step);
        break;
      }
      case Op::Branch: {
        const Value condition = read(frame, step.operands[0]);
        if (condition == unknown_value) {
          return Stop::Choice;
        }
        finish(stack, condition == 0 ? 1 : 0);
        break;
      }
      case Op::Choose:
        return Stop::Choice;
      case Op::Call:
        call(stack, step);
        break;
      case Op::Defer:
        frame.deferred.push_back({step.callee, read(frame, step.operands)});
        [[fallthrough]];
      case Op::RunDefers:
        finish(stack, 0);
        break;
      case Op::Return:
        begin_return(frame, read(frame, step.operands));
        break;
      case Op::Goexit:
        for (Frame& each : stack.frames) {
          begin_return(each, {});
        }
        break;
      case Op::Exit:
        return Stop::Exit;
      case Op::GiveUp:
        return Stop::GiveUp;
      default:
        if (is_arithmetic(step.op)) {
          const Values values = read(frame, step.operands);
          finish(stack, 0, compute(step.op, values[0], values[1], system_.integer_limit));
        } else if (const auto result = result_without_object(step, frame)) {
          finish(stack, 0, *result, *result);
        } else {
          return Stop::Operation;
        }
    }
  }
  return Stop::End;
}

const LiveUses& Interpreter::live_uses_of(const Frame& frame, bool on_top) const {
  return !on_top && step_at(system_, frame.at).op == Op::Call ? usage_.during_call(frame.at) : usage_.before(frame.at);
}

Interpreter::Image Interpreter::encode(const Stack& stack) const {
  Image image;
  const auto put_number = [&](std::size_t number) {
    image.words.push_back(static_cast<Value>(number));
    image.uses.emplace_back();
  };
  const auto put = [&](Value value, Use use) {
    image.words.push_back(use.dead() ? 0 : value);
    image.uses.push_back(use);
  };
  const auto include = [&](const LiveUses& later) {
    image.shared |= later.shared;
    image.communicates |= later.communicates;
  };
  put_number(stack.is_main | stack.never_leaves_loop << 1 | stack.phase << 2);
  put(stack.ticket, {access::hold, 0});
  put_number(stack.frames.size());
  for (const Frame& frame : stack.frames) {
    put_number(frame.at.procedure);
    put_number(frame.at.step);
    put_number(frame.returning | frame.deferred.size() << 1);
    if (frame.returning) {
      const std::span<const Use> results = usage_.results(frame.at.procedure);
      for (std::size_t i = 0; i < results.size(); ++i) {
        put(i < frame.locals.size() ? frame.locals[i] : unknown_value, results[i]);
      }
    } else {
      const LiveUses& later = live_uses_of(frame, &frame == &stack.frames.back());
      include(later);
      for (const auto& [local, use] : later.locals) {
        put(frame.locals[local], use);
      }
    }
    for (const DeferredCall& deferred : frame.deferred) {
      put_number(deferred.callee);
      include(usage_.entry(deferred.callee));
      for (Local i = 0; i < deferred.arguments.size(); ++i) {
        put(deferred.arguments[i], usage_.entry(deferred.callee).of(i));
      }
    }
  }
  return image;
}

Stack Interpreter::decode(std::span<const Value> words) const {
  const Value* next = words.data();
  const auto take = [&](std::size_t count) {
    next += count;
    return Values(next - count, next);
  };
  const Value marks = *next++;
  Stack stack{.is_main = (marks & 1) != 0,
              .never_leaves_loop = (marks & 2) != 0,
              .phase = static_cast<std::uint8_t>(marks >> 2),
              .ticket = *next++};
  stack.frames.resize(*next++);
  for (Frame& frame : stack.frames) {
    frame.at.procedure = *next++;
    frame.at.step = *next++;
    frame.returning = (*next & 1) != 0;
    frame.deferred.resize(*next++ >> 1);
    if (frame.returning) {
      frame.locals = take(usage_.results(frame.at.procedure).size());
    } else {
      frame.locals.resize(system_.procedures[frame.at.procedure].locals);
      for (const LocalUse& live : live_uses_of(frame, &frame == &stack.frames.back()).locals) {
        frame.locals[live.local] = *next++;
      }
    }
    for (DeferredCall& deferred : frame.deferred) {
      deferred.callee = *next++;
      deferred.arguments = take(system_.procedures[deferred.callee].parameters);
    }
  }
  return stack;
}

}  // namespace chanwatch::checker
