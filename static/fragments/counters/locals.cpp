#include <algorithm>

#include "static/checker/flow.hpp"
#include "static/fragments/counters/machine.hpp"

namespace chanwatch::fragments::counters {
namespace {

using checker::Op;
using Kind = Value::Kind;

constexpr int most_local_steps = 4000;
constexpr std::size_t deepest_stack = 32;

bool is_constant(const Value& value) { return value == number(value.terms[0]); }

Value flag(std::optional<bool> known) { return known ? number(*known ? 1 : 0) : unknown; }

void write(Frame& frame, checker::Local local, const Value& value) {
  if (local != checker::discard) {
    frame.locals[local] = value;
  }
}

Value negation(const Value& value) { return value == unknown ? value : number(value == number(0) ? 1 : 0); }

}  // namespace

std::optional<bool> is_negative(const Value& value) {
  if (value.kind == Kind::Number && std::ranges::min(value.terms) >= 0) {
    return false;
  }
  if (value.kind == Kind::Number && value.terms[0] < 0 && std::ranges::max(value.terms) <= 0) {
    return true;
  }
  return {};
}

std::optional<bool> is_true(const Value& value) {
  if (value == number(0)) {
    return false;
  }
  if (value.kind == Kind::Object || (value.terms[0] != 0 && is_negative(value).has_value())) {
    return true;
  }
  return {};
}

Value Machine::read(const Frame& frame, checker::Operand operand) const {
  switch (operand.kind) {
    case checker::Operand::Kind::Constant:
      return number(operand.number);
    case checker::Operand::Kind::Variable:
      return frame.locals[operand.number];
    case checker::Operand::Kind::Shared:
      return {Kind::Object};
    default:
      return operand.number == 0 ? unknown : parameters_[operand.number - 1];
  }
}

std::vector<Value> Machine::read(const Frame& frame, std::span<const checker::Operand> operands) const {
  std::vector<Value> values;
  std::ranges::transform(operands, std::back_inserter(values),
                         [&](checker::Operand each) { return read(frame, each); });
  return values;
}

Frame Machine::enter(checker::ProcedureId procedure, std::vector<Value> arguments) const {
  arguments.resize(system_.procedures[procedure].locals);
  return {.at = {procedure, 0}, .locals = std::move(arguments)};
}

Value Machine::compute(Op op, const Value& left, const Value& right) const {
  if (left == unknown || right == unknown) {
    return unknown;
  }
  if (left.kind == Kind::Object || right.kind == Kind::Object) {
    // Records that are made repeatedly have no identity.
    const bool is_open = left == right && repeated_.contains(objects_[left.terms[0]].first);
    return is_open || (op != Op::Equal && op != Op::NotEqual) ? unknown
                                                              : number((left == right) == (op == Op::Equal) ? 1 : 0);
  }
  if (op == Op::Divide || op == Op::Remainder) {
    return !is_constant(left) || !is_constant(right) || right.terms[0] == 0
               ? unknown
               : number(op == Op::Divide ? left.terms[0] / right.terms[0] : left.terms[0] % right.terms[0]);
  }
  if (op == Op::LessEqual) {
    return negation(compute(Op::Less, right, left));
  }
  if (op == Op::Multiply && !is_constant(right)) {
    return is_constant(left) ? compute(op, right, left) : unknown;
  }
  Value result;
  bool fits = true;
  for (std::size_t term = 0; term < first_variable; ++term) {
    const std::int64_t wide = left.terms[term];
    const std::int64_t exact = op == Op::Add        ? wide + right.terms[term]
                               : op == Op::Multiply ? wide * right.terms[0]
                                                    : wide - right.terms[term];
    // No number grows without end, so there are finitely many local states.
    fits = fits && std::abs(exact) <=
                       std::max({system_.integer_limit, std::abs(left.terms[term]), std::abs(right.terms[term])});
    result.terms[term] = static_cast<std::int32_t>(exact);
  }
  return op == Op::Less       ? flag(is_negative(result))
         : op == Op::NotEqual ? flag(is_true(result))
         : op == Op::Equal    ? negation(flag(is_true(result)))
         : fits               ? result
                              : unknown;
}

void Machine::complete(Goroutine& goroutine, std::size_t way, const Value& first, const Value& second) const {
  Frame& frame = goroutine.frames.back();
  const checker::Step& step = step_at(system_, frame.at);
  const bool selects = step.op == Op::Select;
  write(frame, selects ? step.cases[way].received : result_of(step, 0), first);
  write(frame, selects ? step.cases[way].ok : result_of(step, 1), second);
  frame.at.step = selects ? step.cases[way].next : step.next.empty() ? frame.at.step + 1 : step.next[way];
  goroutine.waits_for_readers = false;
}

// Runs up to the next operation or choice, and clears the dead locals. Returns false if it does not get there.
bool Machine::run_locally(Goroutine& goroutine) const {
  std::vector<Frame>& frames = goroutine.frames;
  for (int steps = 0; !frames.empty(); ++steps) {
    Frame& frame = frames.back();
    if (steps > most_local_steps || frames.size() + frame.deferred.size() > deepest_stack) {
      return false;
    }
    if (!frame.returning && frame.at.step == system_.procedures[frame.at.procedure].steps.size()) {
      frame.returning = true;
      frame.locals.clear();
    }
    if (!frame.deferred.empty() && (frame.returning || step_of(goroutine).op == Op::RunDefers)) {
      Frame deferred = enter(frame.deferred.back().first, frame.deferred.back().second);
      frame.deferred.pop_back();
      frames.push_back(std::move(deferred));
      continue;
    }
    if (frame.returning) {
      const std::vector<Value> results = std::move(frame.locals);
      frames.pop_back();
      if (!frames.empty() && !frames.back().returning && step_of(goroutine).op == Op::Call) {
        const checker::Step& call = step_of(goroutine);
        for (std::size_t index = 0; index < call.results.size(); ++index) {
          write(frames.back(), call.results[index], index < results.size() ? results[index] : unknown);
        }
        frames.back().at.step = step_after(call, frames.back().at.step);
      }
      continue;
    }
    const checker::Step& step = step_of(goroutine);
    std::vector<Value> operands = read(frame, step.operands);
    if (step.op == Op::Move) {
      for (std::size_t index = 0; index < step.results.size(); ++index) {
        write(frame, step.results[index], operands[index]);
      }
      frame.at.step = step_after(step, frame.at.step);
    } else if (is_arithmetic(step.op)) {
      complete(goroutine, 0, compute(step.op, operands[0], operands[1]), {});
    } else if (step.op == Op::Branch && is_true(operands[0]).has_value()) {
      complete(goroutine, is_true(operands[0]) == true ? 0 : 1, {}, {});
    } else if (step.op == Op::Call) {
      frames.push_back(enter(step.callee, std::move(operands)));
    } else if (step.op == Op::Defer || step.op == Op::RunDefers) {
      if (step.op == Op::Defer) {
        frame.deferred.emplace_back(step.callee, std::move(operands));
      }
      complete(goroutine, 0, {}, {});
    } else if (step.op == Op::Return || step.op == Op::Goexit) {
      for (Frame& each : std::span(frames).last(step.op == Op::Return ? 1 : frames.size())) {
        each.returning = true;
        each.locals = operands;
      }
    } else {
      break;
    }
  }
  for (Frame& frame : frames) {
    if (!frame.returning) {
      const bool calls = &frame != &frames.back() && step_at(system_, frame.at).op == Op::Call;
      std::vector<Value> live(frame.locals.size());
      for (const auto& each : (calls ? usage_.during_call(frame.at) : usage_.before(frame.at)).locals) {
        live[each.local] = frame.locals[each.local];
      }
      frame.locals = std::move(live);
    }
  }
  return true;
}

}  // namespace chanwatch::fragments::counters
