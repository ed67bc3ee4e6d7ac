#include "static/fragments/counters/machine.hpp"

#include <algorithm>

#include "static/checker/flow.hpp"

namespace chanwatch::fragments::counters {
namespace {

using checker::Op;
using End = Move::End;
using Kind = Value::Kind;

constexpr std::int32_t most_fields = 1024;

// The finite part of each kind of object. A new channel, context or timer starts with its first word at zero.
enum Word : std::uint8_t {
  Closed = 0,
  Capacity = 1,
  Cancelled = 0,
  Parent = 1,
  HasDeadline = 2,
  Stopped = 0,
  Periodic = 1,
  Phase = 0,  // Of a mutex's writer, or of a Once.
};
constexpr Value idle = number(0);
constexpr Value busy = number(1);
constexpr Value waiting_or_done = number(2);

// A closed channel that was seen to be empty stays so, which no linear equation can say.
constexpr Value drained = number(2);
// An object that is being made. The second term tells it from the shared record.
constexpr Value unborn{Kind::Object, {0, 1}};

constexpr Range none_at_all{0, 0};

void add(Move& move, Counter counter, const Value& amount) {
  for (std::size_t term = 0; term < first_variable; ++term) {
    move.changes[counter].terms[term] += amount.terms[term];
  }
}

void take(Move& move, Counter counter, std::int32_t amount = 1) {
  move.guard[counter].low += amount;
  add(move, counter, number(-amount));
}

}  // namespace

Move Machine::start() {
  Move move;
  move.next.objects[0].resize(system_.shared_variables);
  place(move, {.frames = {enter(system_.entry, {})}, .is_main = true}, false);
  return move;
}

bool Machine::may_rest(const Goroutine& goroutine) const { return !goroutine.is_main && step_of(goroutine).may_rest; }

bool Machine::counts_waiters(Counter counter) const {
  return meanings_[counter].role == Role::Goroutines && !may_rest(meanings_[counter].goroutine);
}

Counter Machine::counter_for(Meaning meaning) {
  const auto [known, added] = counters_.try_emplace(meaning, meanings_.size());
  if (added) {
    meanings_.push_back(std::move(meaning));
  }
  return known->second;
}

// The operation that made it, or Move for a number.
Op Machine::kind_of(const Value& object) const {
  return object.kind != Kind::Object ? Op::Move
         : object.terms[0] == 0      ? Op::NewRecord
                                     : step_at(system_, objects_[object.terms[0]].first).op;
}

void Machine::remove(Move& move, const Actor& actor) {
  if (actor.counter) {
    take(move, *actor.counter);
  } else {
    move.next.goroutines.erase(move.next.goroutines.find(*actor.goroutine));
  }
}

void Machine::place(Move& move, Goroutine goroutine, bool counted) {
  if (!run_locally(goroutine)) {
    move.end = End::Fails;
  } else if (!goroutine.frames.empty() && counted) {
    add(move, counter_for({.role = Role::Goroutines, .goroutine = std::move(goroutine)}), number(1));
  } else if (!goroutine.frames.empty()) {
    move.next.goroutines.insert(std::move(goroutine));
  }
}

// Takes the goroutine out of where it is. The caller puts it back.
Move& Machine::add_move(const Actor& actor, End end) {
  Move& move = moves_.emplace_back(Move{.next = *control_, .end = end, .actor = actor.index});
  remove(move, actor);
  return move;
}

void Machine::advance(Move& move, const Actor& actor, std::size_t way, const Value& first, const Value& second) {
  Goroutine goroutine = *actor.goroutine;
  complete(goroutine, way, first, second);
  place(move, std::move(goroutine), actor.counter.has_value());
}

std::vector<Move> Machine::moves(const Control& control, const std::set<Counter>& occupied) {
  control_ = &control;
  occupied_ = &occupied;
  meetings_.clear();
  std::size_t index = 0;
  for (const Goroutine& goroutine : control.goroutines) {
    act({&goroutine, {}, index++});
  }
  for (const Counter counter : occupied) {
    if (meanings_[counter].role == Role::Goroutines) {
      act({&meanings_[counter].goroutine, counter, index++});
    }
  }
  for (const Offer& sender : meetings_) {
    for (const Offer& receiver : meetings_) {
      if (!sender.sends || receiver.sends || sender.channel != receiver.channel ||
          (sender.actor.index == receiver.actor.index && !sender.actor.counter)) {
        continue;
      }
      Move& move = add_move(sender.actor);
      remove(move, receiver.actor);
      advance(move, sender.actor, sender.way);
      advance(move, receiver.actor, receiver.way, sender.message, number(1));
    }
  }
  return std::exchange(moves_, {});
}

void Machine::act(const Actor& actor) {
  const checker::Step& step = step_of(*actor.goroutine);
  std::vector<Value> operands = read(actor.goroutine->frames.back(), step.operands);
  if (step.op == Op::Branch || step.op == Op::Choose) {
    for (std::size_t way = 0; way < step.next.size(); ++way) {
      advance(add_move(actor), actor, way);
      moves_.back().cause = Move::Cause::Choice;
    }
  } else if (step.op == Op::Exit || step.op == Op::GiveUp || step.op == Op::CondWait) {
    add_move(actor, step.op == Op::Exit ? End::Exits : End::Fails);
  } else if (step.op == Op::Spawn) {
    spawn(actor);
  } else if (makes_object(step.op)) {
    make(actor, std::move(operands));
  } else if (step.op == Op::Select) {
    select(actor);
  } else if (step.op == Op::Send || step.op == Op::Receive) {
    Guard unready;
    offer({actor, step.op == Op::Send, operands[0], operands.size() > 1 ? operands[1] : Value{}, 0}, unready);
  } else if (operands[0] == unknown || step.op == Op::Length || step.op == Op::Capacity) {
    advance(add_move(actor), actor, 0, unknown, unknown);
  } else if (operands[0] == number(0) && (step.op == Op::Cancel || step.op == Op::Cancelled)) {
    advance(add_move(actor), actor);
  } else if (operands[0].kind != Kind::Object) {
    add_move(actor, operands[0] == number(0) && step.op != Op::Close ? End::Exits : End::Fails);
  } else if (kind_of(operands[0]) == Op::NewRecord) {
    on_record(actor, operands);
  } else {
    on_primitive(actor, operands);
  }
}

void Machine::spawn(const Actor& actor) {
  const Frame& frame = actor.goroutine->frames.back();
  const checker::Step& step = step_of(*actor.goroutine);
  Move& move = add_move(actor);
  if (!repeated_.contains(frame.at) && !move.next.started.insert(frame.at).second) {
    repeated_.insert(frame.at);
  }
  place(move, {.frames = {enter(step.callee, read(frame, step.operands))}}, repeated_.contains(frame.at));
  advance(move, actor);
}

void Machine::make(const Actor& actor, std::vector<Value> operands) {
  const checker::StepRef at = actor.goroutine->frames.back().at;
  const checker::Step& step = step_at(system_, at);
  const bool repeats = repeated_.contains(at);
  if (step.note == countdown_note && (repeats || is_negative(operands[0]) != false)) {
    advance(add_move(actor), actor, 0, unknown);  // The loop ends when it likes.
    return;
  }
  if (step.op == Op::NewChannel && is_negative(operands[0]) == true) {
    add_move(actor, End::Exits);
    return;
  }
  const std::int32_t size = step.op == Op::NewRecord ? operands[0].terms[0] : 0;
  const bool is_modelled = step.op == Op::NewRecord ? operands[0] == number(size) && size >= 0 && size <= most_fields
                           : step.op == Op::NewChannel
                               ? !repeats && (step.note == countdown_note || is_true(operands[0]).has_value())
                               : !repeats && step.op != Op::NewCond;
  if (!is_modelled) {
    add_move(actor, End::Fails);
    return;
  }
  std::vector<Value> words = std::move(operands);
  step.op == Op::NewRecord ? words.erase(words.begin()) : words.insert(words.begin(), number(0));
  words.resize(step.op == Op::NewRecord ? size : HasDeadline + 1);
  Goroutine goroutine = *actor.goroutine;
  complete(goroutine, 0, unborn, {});
  // The stores that follow at once are part of making a record, as nobody else has it yet.
  while (step.op == Op::NewRecord && run_locally(goroutine) && !goroutine.frames.empty() &&
         step_of(goroutine).op == Op::Store) {
    const std::vector<Value> store = read(goroutine.frames.back(), step_of(goroutine).operands);
    const std::int32_t index = store[1].terms[0];
    if (store[0] != unborn || store[2] == unborn || store[1] != number(index) || index < 0 || index >= size) {
      break;
    }
    words[index] = store[2];
    complete(goroutine, 0, {}, {});
  }
  const auto [known, added] = object_ids_.try_emplace({at, repeats ? words : std::vector<Value>()}, objects_.size());
  if (added) {
    objects_.push_back(known->first);
  }
  const Value object{Kind::Object, {known->second}};
  for (Frame& frame : goroutine.frames) {
    std::ranges::replace(frame.locals, unborn, object);
    for (auto& [callee, arguments] : frame.deferred) {
      std::ranges::replace(arguments, unborn, object);
    }
  }
  Move& move = add_move(actor);
  if (step.op == Op::NewChannel) {
    add(move, amount_of(object), words[Capacity]);
  }
  if (!repeats && !move.next.objects.try_emplace(known->second, std::move(words)).second) {
    repeated_.insert(at);
  }
  place(move, std::move(goroutine), actor.counter.has_value());
}

void Machine::select(const Actor& actor) {
  const Frame& frame = actor.goroutine->frames.back();
  const std::vector<checker::Case>& cases = step_of(*actor.goroutine).cases;
  Guard unready;
  bool may_be_unready = true;
  for (std::size_t way = 0; way < cases.size(); ++way) {
    if (const checker::Case& option = cases[way]; option.kind != checker::Case::Kind::Default) {
      const Value channel = option.kind == checker::Case::Kind::Outside ? unknown : read(frame, option.channel);
      may_be_unready &=
          offer({actor, option.kind == checker::Case::Kind::Send, channel, read(frame, option.message), way}, unready);
    }
  }
  const auto fallback = std::ranges::find(cases, checker::Case::Kind::Default, &checker::Case::kind);
  if (fallback != cases.end() && may_be_unready) {
    Move& move = add_move(actor);
    move.guard.merge(unready);
    advance(move, actor, fallback - cases.begin());
  }
}

// Adds the moves that need no partner. Returns whether a select's default is possible, which it is under `unready`.
bool Machine::offer(const Offer& offer, Guard& unready) {
  const Actor& actor = offer.actor;
  const Op kind = kind_of(offer.channel);
  if (offer.channel == number(0)) {
    return true;
  }
  if (offer.channel == unknown) {
    advance(add_move(actor), actor, offer.way, unknown, unknown);
    moves_.back().cause = Move::Cause::Outside;
    return true;
  }
  if (kind == Op::NewContext && !offer.sends) {
    return !watch_context(actor, offer.channel, offer.way, number(0));
  }
  if (kind != Op::NewChannel && (kind != Op::NewTimer || offer.sends)) {
    add_move(actor, End::Fails);
    return false;
  }
  const std::int32_t id = offer.channel.terms[0];
  const std::vector<Value>& words = control_->objects.at(id);
  if (kind == Op::NewTimer) {
    if (words[Stopped] == number(0)) {
      Move& move = add_move(actor);
      move.next.objects[id][Stopped] = number(words[Periodic] == number(0) ? 1 : 0);
      move.cause = Move::Cause::Outside;
      advance(move, actor, offer.way, unknown, number(1));
    }
    return true;
  }
  const bool closed = words[Closed] != number(0);
  if (closed && offer.sends) {
    add_move(actor, End::Fails);
  } else if (!closed && words[Capacity] == number(0)) {
    meetings_.push_back(offer);
  } else if (offer.sends) {
    Move& move = add_move(actor);
    take(move, amount_of(offer.channel));
    const bool counts_down = step_at(system_, objects_[id].first).note == countdown_note;
    add(move, counter_for({counts_down ? Role::Rounds : Role::Messages, id, offer.message}), number(1));
    advance(move, actor, offer.way);
    unready[amount_of(offer.channel)] = none_at_all;
  } else {
    Guard empty;
    for (const Counter counter : *occupied_) {
      if (counts_messages(counter) && meanings_[counter].object == id) {
        Move& move = add_move(actor);
        take(move, counter);
        add(move, amount_of(offer.channel), number(1));
        advance(move, actor, offer.way, meanings_[counter].message, number(1));
        empty[counter] = unready[counter] = none_at_all;
      }
    }
    if (closed) {
      add_move(actor).guard.merge(empty);
      moves_.back().next.objects[id][Closed] = drained;
      advance(moves_.back(), actor, offer.way);
    }
  }
  return !closed;
}

// Adds the moves that see the context end, and returns whether it has ended already.
bool Machine::watch_context(const Actor& actor, const Value& context, std::size_t way, const Value& result) {
  std::vector<std::int32_t> mortal;
  for (Value each = context; kind_of(each) == Op::NewContext; each = control_->objects.at(each.terms[0])[Parent]) {
    const std::vector<Value>& words = control_->objects.at(each.terms[0]);
    if (words[Cancelled] != number(0)) {
      advance(add_move(actor), actor, way, result);
      return true;
    }
    if (words[HasDeadline] != number(0) || words[Parent] == unknown) {
      mortal.push_back(each.terms[0]);
    }
  }
  for (const std::int32_t id : mortal) {
    Move& move = add_move(actor);
    move.next.objects[id][Cancelled] = number(1);
    advance(move, actor, way, result);
  }
  return false;
}

void Machine::on_record(const Actor& actor, const std::vector<Value>& operands) {
  const Op op = step_of(*actor.goroutine).op;
  const std::int32_t id = operands[0].terms[0];
  const auto changing = control_->objects.find(id);
  const bool frozen = changing == control_->objects.end();
  const std::vector<Value>& fields = frozen ? objects_[id].second : changing->second;
  const std::int32_t index = operands.size() > 1 ? operands[1].terms[0] : -1;
  if (op < Op::Load || op > Op::CompareAndSwap || (frozen && op != Op::Load) || operands[1] != number(index) ||
      index < 0 || index >= std::ssize(fields)) {
    add_move(actor, End::Fails);
    return;
  }
  const Value old = fields[index];
  const auto finish = [&](const Value& stored, const Value& result) {
    Move& move = add_move(actor);
    if (!frozen) {
      move.next.objects[id][index] = stored;
    }
    advance(move, actor, 0, result);
  };
  if (op == Op::CompareAndSwap) {
    const std::optional<bool> equal = is_true(compute(Op::Equal, old, operands[2]));
    if (equal != false) {
      finish(operands[3], number(1));
    }
    if (equal != true) {
      finish(old, number(0));
    }
  } else if (op == Op::FetchAdd) {
    const Value sum = compute(Op::Add, old, operands[2]);
    finish(sum, sum);
  } else {
    finish(op == Op::Load ? old : operands[2], old);
  }
}

void Machine::on_primitive(const Actor& actor, const std::vector<Value>& operands) {
  const Op op = step_of(*actor.goroutine).op;
  const Value& object = operands[0];
  const Value state = control_->objects.at(object.terms[0])[0];
  const Counter amount = amount_of(object);
  const auto become = [&](const Value& next, const Value& result = {}) -> Move& {
    Move& move = add_move(actor);
    move.next.objects[object.terms[0]][0] = next;
    advance(move, actor, 0, result);
    return move;
  };
  const auto release = [&](std::int32_t count) {
    take(become(state), amount, count);
    add_move(actor, End::Fails).guard[amount].high = count - 1;
  };
  if ((op == Op::Close && kind_of(object) == Op::NewChannel && state == number(0)) || op == Op::Cancel) {
    become(number(1));
  } else if (op == Op::Cancelled) {
    if (!watch_context(actor, object, 0, number(1))) {
      become(state);
    }
  } else if (op == Op::StopTimer || op == Op::ResetTimer) {
    become(number(op == Op::StopTimer ? 1 : 0), number(state == number(0) ? 1 : 0));
  } else if (op == Op::WaitGroupAdd && is_negative(operands[1]) == false) {
    add(become(state), amount, operands[1]);
  } else if (op == Op::WaitGroupAdd && operands[1] == number(operands[1].terms[0])) {
    release(-operands[1].terms[0]);
  } else if (op == Op::WaitGroupWait) {
    become(state).guard[amount] = none_at_all;
  } else if (op == Op::Lock) {
    if (state == idle || actor.goroutine->waits_for_readers) {
      become(busy).guard[amount] = none_at_all;
    }
    if (state == idle) {
      Goroutine writer = *actor.goroutine;
      writer.waits_for_readers = true;
      Move& move = add_move(actor);
      move.guard[amount].low = 1;
      move.next.objects[object.terms[0]][Phase] = waiting_or_done;
      place(move, std::move(writer), actor.counter.has_value());
    }
  } else if (op == Op::Unlock && state == busy) {
    become(idle);
  } else if (op == Op::RLock) {
    if (state == idle) {
      add(become(idle), amount, number(1));
    }
  } else if (op == Op::RUnlock) {
    release(1);
  } else if (op == Op::OnceBegin) {
    if (state != busy) {
      become(state == idle ? busy : state, number(state == idle ? 1 : 0));
    }
  } else if (op == Op::OnceEnd) {
    become(waiting_or_done);
  } else {
    add_move(actor, End::Fails);
  }
}

}  // namespace chanwatch::fragments::counters
