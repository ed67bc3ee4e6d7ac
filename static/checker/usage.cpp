#include "static/checker/usage.hpp"

#include <algorithm>

#include "static/checker/flow.hpp"

namespace chanwatch::checker {
namespace {

constexpr Use held{access::hold, 0};
constexpr Use escapes{access::any, access::any};

template <typename Locals>
auto place_of(Locals& locals, Local local) {
  return std::ranges::lower_bound(locals, local, {}, &LocalUse::local);
}

void add(LiveUses& later, Local local, Use use) {
  const auto place = place_of(later.locals, local);
  if (place != later.locals.end() && place->local == local) {
    place->use |= use;
  } else {
    later.locals.insert(place, {local, use});
  }
}

void add(LiveUses& later, Operand operand, Use use) {
  if (use.dead()) {
    return;
  }
  use.direct |= access::hold;
  if (operand.kind == Operand::Kind::Variable) {
    add(later, static_cast<Local>(operand.number), use);
  } else if (operand.kind == Operand::Kind::Shared) {
    later.shared |= use;
  }
}

// Removes a local that is written here.
Use take(LiveUses& later, Local local) {
  const auto place = place_of(later.locals, local);
  if (place == later.locals.end() || place->local != local) {
    return {};
  }
  const Use use = place->use;
  later.locals.erase(place);
  return use;
}

void join(LiveUses& later, const LiveUses& other) {
  if (later.locals.empty()) {
    later.locals = other.locals;
  } else {
    for (const auto& [local, use] : other.locals) {
      add(later, local, use);
    }
  }
  later.shared |= other.shared;
  later.communicates |= other.communicates;
}

Access field_access(const Step& step) {
  const Operand index = step.operands[1];
  const bool exact = index.kind == Operand::Kind::Constant && index.number >= 0;
  const Access load = exact ? access::load(index.number) : access::load_any;
  const Access store = exact ? access::store(index.number) : access::store_any;
  return step.op == Op::Load ? load : step.op == Op::Store ? store : load | store;
}

// What an operation on a primitive does to its first operand.
Access primitive_access(const Step& step) {
  switch (step.op) {
    case Op::Send:
    case Op::Signal:
    case Op::Broadcast:
      return access::send;
    case Op::Receive:
    case Op::WaitGroupWait:
    case Op::CondWait:
      return access::receive;
    case Op::Close:
    case Op::Cancel:
    case Op::StopTimer:
    case Op::ResetTimer:
      return access::close;
    case Op::Length:
    case Op::Cancelled:
    case Op::NewContext:
      return access::observe;
    case Op::Lock:
    case Op::RLock:
    case Op::OnceBegin:
      return access::acquire;
    case Op::TryLock:
    case Op::TryRLock:
      return access::acquire | access::observe;
    case Op::Unlock:
    case Op::RUnlock:
    case Op::OnceEnd:
      return access::release;
    case Op::WaitGroupAdd:
      if (step.operands[1].kind != Operand::Kind::Constant) {
        return access::acquire | access::release;
      }
      return step.operands[1].number < 0 ? access::release : access::acquire;
    default:
      return access::hold;
  }
}

bool communicates(Op op) {
  return (op >= Op::Store && op <= Op::CompareAndSwap) ||
         (op >= Op::Exit && !makes_object(op) && op != Op::Length && op != Op::Capacity && op != Op::Cancelled);
}

}  // namespace

Use LiveUses::of(Local local) const {
  const auto place = place_of(locals, local);
  return place != locals.end() && place->local == local ? place->use : Use{};
}

Usage::Usage(const System& system) : system_(system), procedures_(system.procedures.size()) {
  const auto reach = [&](ProcedureId procedure) {
    if (!is_reachable(procedure)) {
      procedures_[procedure].before.resize(system.procedures[procedure].steps.size() + 1);
      procedures_[procedure].during_call.resize(system.procedures[procedure].steps.size());
      reachable_.push_back(procedure);
      enqueue(procedure);
    }
  };
  reach(system.entry);
  for (std::size_t next = 0; next < reachable_.size(); ++next) {
    const ProcedureId caller = reachable_[next];
    for (const Step& step : system.procedures[caller].steps) {
      if (has_callee(step.op)) {
        reach(step.callee);
        procedures_[step.callee].callers.push_back(caller);
      }
    }
  }
  while (!queue_.empty()) {
    const ProcedureId procedure = queue_.back();
    queue_.pop_back();
    procedures_[procedure].queued = false;
    solve(procedure);
  }
}

void Usage::enqueue(ProcedureId procedure) {
  if (!std::exchange(procedures_[procedure].queued, true)) {
    queue_.push_back(procedure);
  }
}

void Usage::solve(ProcedureId procedure) {
  Facts& facts = procedures_[procedure];
  const LiveUses old_entry = facts.before[0];
  for (bool changed = true; changed;) {
    changed = false;
    for (auto step = static_cast<StepId>(facts.during_call.size()); step-- > 0;) {
      LiveUses later = transfer({procedure, step});
      if (later != facts.before[step]) {
        facts.before[step] = std::move(later);
        changed = true;
      }
    }
  }
  if (facts.before[0] != old_entry) {
    for (const ProcedureId caller : facts.callers) {
      enqueue(caller);
    }
  }
}

// What receiving a message that is used so does to the channel.
Use Usage::received(Use message) {
  if (!message.dead() && !std::exchange(messages_matter_, true)) {
    for (const ProcedureId procedure : reachable_) {
      enqueue(procedure);
    }
  }
  return {access::receive, message.direct | message.deep};
}

LiveUses Usage::transfer_select(StepRef at) {
  const std::vector<Case>& cases = step_at(system_, at).cases;
  const bool polls = std::ranges::count(cases, Case::Kind::Default, &Case::kind) != 0;
  LiveUses later;
  later.communicates = cases.empty();
  for (const Case& option : cases) {
    LiveUses branch = before({at.procedure, option.next});
    if (option.kind == Case::Kind::Send || option.kind == Case::Kind::Receive) {
      Use channel{access::send, 0};
      if (option.kind == Case::Kind::Receive) {
        take(branch, option.ok);
        channel = received(take(branch, option.received));
      } else if (messages_matter_) {
        add(branch, option.message, escapes);
      }
      channel.direct |= polls ? access::observe : 0;
      add(branch, option.channel, channel);
      branch.communicates = true;
    }
    join(later, branch);
  }
  return later;
}

void Usage::transfer_call(StepRef at, std::span<const Use> results, LiveUses& later) {
  const Step& step = step_at(system_, at);
  if (step.op == Op::Call) {
    procedures_[at.procedure].during_call[at.step] = later;
    std::vector<Use>& wanted = procedures_[step.callee].results;
    wanted.resize(std::max(wanted.size(), results.size()));
    for (std::size_t i = 0; i < results.size(); ++i) {
      const Use old = wanted[i];
      wanted[i] |= results[i];
      if (wanted[i] != old) {
        enqueue(step.callee);
      }
    }
  }
  const LiveUses& callee = entry(step.callee);
  for (Local i = 0; i < step.operands.size(); ++i) {
    add(later, step.operands[i], callee.of(i));
  }
  later.shared |= callee.shared;
  later.communicates |= callee.communicates;
}

LiveUses Usage::transfer(StepRef at) {
  const Step& step = step_at(system_, at);
  if (step.op == Op::Select) {
    return transfer_select(at);
  }
  LiveUses later;
  for (const StepId next : successors_of(step, at.step)) {
    join(later, before({at.procedure, next}));
  }
  absl::InlinedVector<Use, 4> written(std::max<std::size_t>(step.results.size(), 1));
  for (std::size_t i = step.results.size(); i-- > 0;) {
    written[i] = take(later, step.results[i]);
  }
  later.communicates |= communicates(step.op);
  if (has_callee(step.op)) {
    transfer_call(at, written, later);
    return later;
  }

  const auto use_of_operand = [&](std::size_t i) -> Use {
    const Use result = written[0];
    switch (step.op) {
      case Op::Move:
        return i < written.size() ? written[i] : Use{};
      case Op::Return:
        return i < results(at.procedure).size() ? results(at.procedure)[i] : Use{};
      case Op::NewRecord:  // Even if nothing loads the field now, a record that escapes has every deep use.
        return i == 0 ? held : Use{result.deep, result.deep};
      case Op::Load:
      case Op::Store:
      case Op::FetchAdd:
      case Op::Swap:
      case Op::CompareAndSwap:
        return i == 0 ? Use{field_access(step), result.direct | result.deep} : i == 1 ? held : escapes;
      case Op::Send:
        return i == 0 ? Use{access::send, 0} : messages_matter_ ? escapes : Use{};
      case Op::Receive:
        return received(result);
      case Op::CondWait:
        return {i == 0 ? access::receive : access::acquire | access::release, 0};
      default:
        if (is_arithmetic(step.op)) {
          return result.dead() ? Use{} : held;
        }
        return i == 0 ? Use{primitive_access(step), 0} : held;
    }
  };
  for (std::size_t i = 0; i < step.operands.size(); ++i) {
    add(later, step.operands[i], use_of_operand(i));
  }
  return later;
}

bool Usage::is_tail_call(StepRef at) const {
  const std::vector<Step>& steps = system_.procedures[at.procedure].steps;
  const Step& call = steps[at.step];
  const auto is_jump = [&](StepId id) {
    return id < steps.size() &&
           (steps[id].op == Op::RunDefers || (steps[id].op == Op::Move && steps[id].results.empty()));
  };
  StepId next = step_after(call, at.step);
  for (std::size_t jumps = 0; is_jump(next) && jumps < steps.size(); ++jumps) {
    next = step_after(steps[next], next);
  }
  if (next < steps.size() && steps[next].op != Op::Return) {
    return false;
  }
  const std::span<const Use> wanted = results(at.procedure);
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const bool passed_on = next < steps.size() && i < steps[next].operands.size() && result_of(call, i) != discard &&
                           steps[next].operands[i] == Operand::local(call.results[i]);
    if (!wanted[i].dead() && !passed_on) {
      return false;
    }
  }
  return true;
}

}  // namespace chanwatch::checker
