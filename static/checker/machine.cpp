#include "static/checker/machine.hpp"

#include <algorithm>

#include "static/checker/flow.hpp"

namespace chanwatch::checker {
namespace {

constexpr Value most_fields = 1024;
constexpr Value largest_count = 1024;  // Of a WaitGroup, of a mutex's readers, and of a buffer's messages.

bool reaches_primitive(const State& state, std::span<const ObjectIndex> roots) {
  std::vector<ObjectIndex> reached(roots.begin(), roots.end());
  for (std::size_t next = 0; next < reached.size(); ++next) {
    const Node object = state.objects[reached[next]];
    if (object.shape->kind != Kind::Record) {
      return true;
    }
    for (const ObjectIndex field : state.slots_of(object)) {
      if (std::ranges::count(reached, field) == 0) {
        reached.push_back(field);
      }
    }
  }
  return false;
}

}  // namespace

Effect Machine::start(State& state) {
  state = {};
  state_ = &state;
  effect_ = {};
  state.tallies.resize(settings_.k == 0 ? 0 : control_.repeated.size());
  create(Kind::Record, Values(system_.shared_variables));
  state.goroutines.push_back(follow({}, tables_.start(), 0));
  return effect_;
}

Effect Machine::apply(State& state, Move move) {
  state_ = &state;
  move_ = move;
  node_ = state.goroutines[move.goroutine];
  effect_ = {};
  if (node_.shape->chooses) {
    state.goroutines[move.goroutine] = follow(node_, tables_.outcomes(*node_.shape)[move.way], 0);
    return effect_;
  }
  offer_ = &node_.shape->offers[move.way];
  const Op op = offer_->op;
  if (move.receiver != nobody) {
    finish(move.receiver, move.variant, operand(1), 1, Arriving);
    finish();
  } else if (op == Op::Move || op == Op::Select) {
    finish();
  } else if (op == Op::Spawn) {
    spawn();
  } else if (makes_object(op)) {
    make();
  } else if (op == Op::CondWait) {
    cond_wait();
  } else if (const Value target = operand(0); target == unknown_value) {
    finish(unknown_value, unknown_value);
  } else if (!fits(state, op, target)) {
    refuse(target);
  } else {
    switch (state.shape_of(target).kind) {
      case Kind::Channel:
        on_channel(target);
        break;
      case Kind::Context:
        on_context(target);
        break;
      case Kind::Timer:
        on_timer(target);
        break;
      case Kind::Record:
        on_record(target);
        break;
      case Kind::Mutex:
        on_mutex(op, target);
        break;
      case Kind::WaitGroup:
        on_wait_group(target);
        break;
      case Kind::Cond:
        on_cond(target);
        break;
      default:
        on_once(target);
    }
  }
  return effect_;
}

void Machine::finish(Value first, Value second, Phase phase) {
  finish(move_.goroutine, move_.way, first, second, phase);
}

void Machine::finish(std::uint8_t goroutine, std::uint32_t way, Value first, Value second, Phase phase) {
  const Node node = state_->goroutines[goroutine];
  const Offer& offer = node.shape->offers[way];
  Value local = offer.wants_first || phase != Arriving ? first : 0;
  if (local == reference(shared_record)) {
    local = shared_value;
  } else if (is_reference(local)) {
    const auto slots = state_->slots_of(node);
    local = reference(std::ranges::find(slots, index_of(first)) - slots.begin());
  }
  const Edge& edge = tables_.edge(*node.shape, way, local, offer.wants_second ? second : 0, phase);
  state_->goroutines[goroutine] = follow(node, edge, first);
}

Node Machine::follow(Node from, const Edge& edge, Value yielded) {
  if (edge.to == nullptr) {
    if (edge.stop == Stop::Exit) {
      state_->flags |= flag::exiting;
    } else if (edge.stop != Stop::End) {
      state_->flags |= flag::lost;
      effect_.cutoff = edge.stop == Stop::GiveUp
                           ? Cutoff{Limit::GaveUp, edge.at}
                           : Cutoff{Limit::Stack, edge.at, "more than 64 nested or deferred calls"};
    }
    return {};
  }
  std::vector<ObjectIndex>& slots = state_->slots;
  const Node node{edge.to, static_cast<std::uint32_t>(slots.size())};
  for (const std::uint16_t source : edge.sources) {
    slots.push_back(source < from.shape->slots ? slots[from.first_slot + source]
                                               : static_cast<ObjectIndex>(index_of(yielded)));
  }
  return node;
}

void Machine::halt(std::uint8_t flag) {
  state_->goroutines[move_.goroutine] = {};
  state_->flags |= flag;
}

void Machine::fail(FailureKind kind) {
  effect_.fault = kind;
  halt(flag::exiting);
}

void Machine::cut_off(Limit limit, const char* reason) {
  effect_.cutoff = {limit, node_.shape->at, reason};
  halt(flag::lost);
}

void Machine::refuse(Value target) {
  if (target != 0) {
    cut_off(Limit::GaveUp, "an operation on a value of another kind");
  } else if (offer_->op == Op::Close) {
    fail(FailureKind::CloseOfNil);
  } else {
    halt(flag::exiting);
  }
}

bool Machine::exceeds_k() {
  std::uint8_t& tally = state_->tallies[control_.repeated.at(node_.shape->at)];
  if (tally < settings_.k) {
    ++tally;
    return false;
  }
  state_->flags |= flag::untracked;
  return true;
}

Values Machine::read(Value object) const {
  Values words;
  for (std::size_t i = 0; i < state_->shape_of(object).words().size(); ++i) {
    words.push_back(state_->word_of(object, i));
  }
  return words;
}

void Machine::write(Value object, Kind kind, std::span<const Value> words) {
  const auto first_slot = static_cast<std::uint32_t>(state_->slots.size());
  absl::InlinedVector<Value, 16> key{static_cast<Value>(kind)};
  for (const Value word : words) {
    key.push_back(is_reference(word) ? reference(state_->slots.size() - first_slot) : word);
    if (is_reference(word)) {
      state_->slots.push_back(index_of(word));
    }
  }
  auto known = known_objects_.find(absl::MakeConstSpan(key));
  if (known == known_objects_.end()) {
    const Shape& shape = tables_.object(key);
    known = known_objects_.emplace(shape.key, &shape).first;
  }
  state_->objects[index_of(object)] = {known->second, first_slot};
}

void Machine::set(Value object, std::size_t index, Value value) {
  Values words = read(object);
  words[index] = value;
  write(object, state_->shape_of(object).kind, words);
}

Value Machine::create(Kind kind, std::span<const Value> words) {
  const Value object = reference(state_->objects.size());
  state_->objects.emplace_back();
  write(object, kind, words);
  return object;
}

void Machine::spawn() {
  const Edge& edge = tables_.child(*node_.shape);
  if (edge.to != nullptr && is_tallied(*node_.shape) && edge.to->shared.dead()) {
    std::vector<ObjectIndex> arguments;
    arguments.reserve(edge.sources.size());
    for (const std::uint16_t source : edge.sources) {
      arguments.push_back(state_->slots_of(node_)[source]);
    }
    if (!reaches_primitive(*state_, arguments) && exceeds_k()) {
      return finish();
    }
  }
  if (edge.to != nullptr && state_->goroutines.size() >= settings_.goroutine_limit) {
    return cut_off(Limit::Goroutines, "too many goroutines");
  }
  state_->goroutines.push_back(follow(node_, edge, 0));
  finish();
}

void Machine::make() {
  if (state_->objects.size() >= most_objects) {
    return cut_off(Limit::Objects, "more than 512 objects at once");
  }
  if (is_tallied(*node_.shape) && exceeds_k()) {
    return finish(unknown_value);
  }
  const Value first = operand(0);
  switch (offer_->op) {
    case Op::NewRecord: {
      if (first < 0 || first > most_fields) {
        return first < 0 ? halt(flag::exiting) : cut_off(Limit::GaveUp, "a record of unknown or too great a size");
      }
      Values fields(first);
      const std::size_t given = step_at(system_, node_.shape->at).operands.size() - 1;
      for (std::size_t i = 0; i < std::min(given, fields.size()); ++i) {
        fields[i] = operand(i + 1);
      }
      return finish(create(Kind::Record, fields));
    }
    case Op::NewChannel: {
      if (first < 0 || !is_integer(first)) {
        return first < 0 ? halt(flag::exiting) : cut_off(Limit::GaveUp, "a channel of unknown capacity");
      }
      const StepRef origin = first == 0 ? StepRef{} : node_.shape->at;
      return finish(create(Kind::Channel,
                           Values{first, 0, static_cast<Value>(origin.procedure), static_cast<Value>(origin.step)}));
    }
    case Op::NewContext: {
      if (first != 0 && first != unknown_value && !fits(*state_, Op::Cancel, first)) {
        return refuse(first);
      }
      const bool expires = first == unknown_value || operand(1) != 0;
      return finish(create(Kind::Context, Values{0, expires, is_reference(first) ? first : 0}));
    }
    case Op::NewTimer:
      return finish(create(Kind::Timer, Values{1, first != 0}));
    case Op::NewMutex:
      return finish(create(Kind::Mutex, Values{NoWriter, 0}));
    case Op::NewCond:
      return finish(create(Kind::Cond, {}));
    default:
      return finish(create(offer_->op == Op::NewOnce ? Kind::Once : Kind::WaitGroup, Values(1)));
  }
}

void Machine::on_channel(Value channel) {
  Values words = read(channel);
  const auto length = static_cast<Value>(words.size() - word::messages);
  Value message = 0;
  switch (offer_->op) {
    case Op::Send:
      if (words[word::closed] != 0) {
        return fail(FailureKind::SendOnClosed);
      }
      if (length == largest_count) {
        return cut_off(Limit::Objects, "more than 1024 messages in a buffer");
      }
      words.push_back(operand(1));
      break;
    case Op::Receive:
      if (length == 0) {
        return finish(0, 0);
      }
      message = words[word::messages];
      words.erase(words.begin() + word::messages);
      break;
    case Op::Close:
      if (std::exchange(words[word::closed], 1) != 0) {
        return fail(FailureKind::CloseOfClosed);
      }
      break;
    default:
      return finish(offer_->op == Op::Length ? length : words[word::capacity]);
  }
  write(channel, Kind::Channel, words);
  finish(message, 1);
}

void Machine::on_context(Value context) {
  const Op op = offer_->op;
  const bool was_cancelled = context_with(*state_, context, word::cancelled) != 0;
  const bool ends = !was_cancelled && (op == Op::Cancel || op == Op::Receive || move_.variant == 1);
  if (ends) {
    // The nearest deadline is the least that explains what was seen.
    write(op == Op::Cancel ? context : context_with(*state_, context, word::deadline), Kind::Context, Values{1, 0, 0});
  }
  finish(op == Op::Cancelled && (was_cancelled || ends));
}

void Machine::on_timer(Value timer) {
  const Op op = offer_->op;
  const Value was_armed = state_->word_of(timer, word::armed);
  if (op == Op::Length || op == Op::Capacity) {
    return finish(0);
  }
  set(timer, word::armed, op == Op::Receive ? state_->word_of(timer, word::periodic) : op == Op::ResetTimer);
  finish(op == Op::Receive ? unknown_value : was_armed, 1);
}

void Machine::on_record(Value record) {
  const Op op = offer_->op;
  const Value index = operand(1) == unknown_value && op == Op::Load ? static_cast<Value>(move_.variant) : operand(1);
  if (!is_integer(index)) {
    return cut_off(Limit::GaveUp, "a write at an unknown index");
  }
  if (index < 0 || static_cast<std::size_t>(index) >= state_->shape_of(record).words().size()) {
    return halt(flag::exiting);
  }
  const Value old = state_->word_of(record, index);
  if (op == Op::CompareAndSwap) {
    const Value equal = compute(Op::Equal, old, operand(2), 0);
    const bool swaps = equal == unknown_value ? move_.variant == 1 : equal != 0;
    if (swaps) {
      set(record, index, operand(3));
    }
    return finish(swaps);
  }
  if (op != Op::Load) {
    set(record, index, op == Op::FetchAdd ? compute(Op::Add, old, operand(2), system_.integer_limit) : operand(2));
  }
  finish(op == Op::FetchAdd ? state_->word_of(record, index) : old);
}

void Machine::on_mutex(Op op, Value mutex) {
  const Value writer = state_->word_of(mutex, word::writer);
  const Value readers = state_->word_of(mutex, word::readers);
  switch (op) {
    case Op::Lock:
      set(mutex, word::writer, readers == 0 ? WriterHolds : WriterWaits);
      return finish(0, 0, readers == 0 ? Arriving : WaitingForReaders);
    case Op::TryLock:
      if (writer != NoWriter || readers != 0) {
        return finish(0);
      }
      set(mutex, word::writer, WriterHolds);
      return finish(1);
    case Op::RLock:
    case Op::TryRLock:
      if (readers == largest_count) {
        return cut_off(Limit::Objects, "more than 1024 readers of a mutex");
      }
      set(mutex, word::readers, readers + (writer == NoWriter ? 1 : 0));
      return finish(writer == NoWriter);
    case Op::Unlock:
      if (writer != WriterHolds) {
        return fail(FailureKind::UnlockOfUnlocked);
      }
      set(mutex, word::writer, NoWriter);
      return finish();
    default:
      if (readers == 0) {
        return fail(FailureKind::UnlockOfUnlocked);
      }
      set(mutex, word::readers, readers - 1);
      return finish();
  }
}

void Machine::on_wait_group(Value group) {
  if (offer_->op == Op::WaitGroupAdd) {
    if (!is_integer(operand(1))) {
      return cut_off(Limit::GaveUp, "an unknown number added to a WaitGroup");
    }
    const Value count = state_->word_of(group, word::count) + operand(1);
    if (count < 0) {
      return fail(FailureKind::NegativeWaitGroup);
    }
    if (count > largest_count) {
      return cut_off(Limit::Objects, "a WaitGroup above 1024");
    }
    set(group, word::count, count);
  }
  finish();
}

void Machine::on_cond(Value cond) {
  const Values sleepers = read(cond);
  const std::size_t woken = offer_->op == Op::Signal ? std::min<std::size_t>(sleepers.size(), 1) : sleepers.size();
  write(cond, Kind::Cond, std::span(sleepers).subspan(woken));
  finish();
}

void Machine::on_once(Value once) {
  const bool first = state_->word_of(once, word::count) == NotBegun;
  set(once, word::count, offer_->op == Op::OnceBegin && first ? Running : Done);
  finish(first);
}

void Machine::cond_wait() {
  const Value cond = operand(0);
  const Value mutex = operand(1);
  if (node_.shape->phase != Arriving) {
    return mutex == unknown_value ? finish() : on_mutex(Op::Lock, mutex);
  }
  for (const auto& [op, object] : {std::pair{Op::Signal, cond}, std::pair{Op::Lock, mutex}}) {
    if (object != unknown_value && !fits(*state_, op, object)) {
      return refuse(object);
    }
  }
  if (state_->objects.size() >= most_objects) {
    return cut_off(Limit::Objects, "more than 512 objects at once");
  }
  if (mutex != unknown_value) {
    if (state_->word_of(mutex, word::writer) != WriterHolds) {
      return fail(FailureKind::UnlockOfUnlocked);
    }
    set(mutex, word::writer, NoWriter);
  }
  Value ticket = 0;
  if (cond != unknown_value) {
    Values sleepers = read(cond);
    ticket = sleepers.emplace_back(create(Kind::Ticket, {}));
    write(cond, Kind::Cond, sleepers);
  }
  finish(ticket, 0, SleepingOnCond);
}

}  // namespace chanwatch::checker
