#include "static/checker/move_finder.hpp"

#include <algorithm>

#include "static/checker/flow.hpp"

namespace chanwatch::checker {

bool fits(const State& state, Op op, Value target) {
  if (!is_reference(target)) {
    return false;
  }
  const Kind kind = state.shape_of(target).kind;
  if (op == Op::Receive || op == Op::Length || op == Op::Capacity) {
    return kind == Kind::Channel || kind == Kind::Context || kind == Kind::Timer;
  }
  // Op lists the operations kind by kind.
  return kind == (op <= Op::CompareAndSwap  ? Kind::Record
                  : op <= Op::Select        ? Kind::Channel
                  : op <= Op::Cancelled     ? Kind::Context
                  : op <= Op::ResetTimer    ? Kind::Timer
                  : op <= Op::TryRLock      ? Kind::Mutex
                  : op <= Op::WaitGroupWait ? Kind::WaitGroup
                  : op <= Op::Broadcast     ? Kind::Cond
                                            : Kind::Once);
}

Value context_with(const State& state, Value context, word::Context which) {
  while (context != 0 && state.word_of(context, which) == 0) {
    context = state.word_of(context, word::parent);
  }
  return context;
}

void MoveFinder::find(const State& state) {
  state_ = &state;
  moves.clear();
  dependencies.clear();
  senders_.clear();
  receivers_.clear();
  enabled = looping = 0;
  for (goroutine_ = 0; goroutine_ < static_cast<std::uint8_t>(state.goroutines.size()); ++goroutine_) {
    node_ = state.goroutines[goroutine_];
    const Shape& shape = *node_.shape;
    if (shape.chooses) {
      const std::vector<Edge>& outcomes = tables_.outcomes(shape);
      for (way_ = 0; way_ < outcomes.size(); ++way_) {
        allow();
        looping |= outcomes[way_].to == &shape ? only(goroutine_) : 0;
      }
      continue;
    }
    bool ready = false;
    for (way_ = 0; way_ < shape.offers.size(); ++way_) {
      ready |= offer(shape.offers[way_]);
    }
    for (way_ = 0; shape.polls && !ready && way_ < shape.offers.size(); ++way_) {
      if (shape.offers[way_].op == Op::Select) {
        allow();
      }
    }
  }
  pair_up();
}

void MoveFinder::allow(std::uint32_t variants) {
  for (std::uint32_t variant = 0; variant < variants; ++variant) {
    moves.push_back({goroutine_, nobody, way_, variant});
  }
  enabled |= only(goroutine_);
}

void MoveFinder::depend_on(Value object, Access conflicts) {
  dependencies.push_back({goroutine_, static_cast<ObjectIndex>(index_of(object)), conflicts});
}

void MoveFinder::wait_unless(bool ready, Value object, Access if_ready, Access if_not) {
  depend_on(object, ready ? if_ready : if_not);
  if (ready) {
    allow();
  }
}

// A select with a default never waits, so two of them never meet.
void MoveFinder::pair_up() {
  for (const Endpoint& sender : senders_) {
    for (const Endpoint& receiver : receivers_) {
      if (sender.channel == receiver.channel && sender.goroutine != receiver.goroutine &&
          !(sender.polls && receiver.polls)) {
        moves.push_back({sender.goroutine, receiver.goroutine, sender.way, receiver.way});
        enabled |= only(sender.goroutine) | only(receiver.goroutine);
      }
    }
  }
}

// Returns whether the offer is certainly ready, which rules out a default.
bool MoveFinder::offer(const Offer& offer) {
  if (offer.op == Op::Select) {
    return false;
  }
  if (offer.op == Op::Move || offer.op == Op::Spawn || makes_object(offer.op)) {
    allow();
    return false;
  }
  if (offer.op == Op::CondWait) {
    offer_cond_wait(offer);
    return false;
  }
  const Value target = state_->bind(node_, offer.operands[0]);
  if (!fits(*state_, offer.op, target)) {
    if (target != 0 || (offer.op != Op::Send && offer.op != Op::Receive)) {
      allow();
    }
    return false;
  }
  const Shape& object = state_->shape_of(target);
  switch (object.kind) {
    case Kind::Channel:
      return offer_on_channel(offer.op, target);
    case Kind::Context:
      return offer_on_context(offer.op, target);
    case Kind::Record:
      offer_on_record(offer, target);
      break;
    case Kind::Mutex:
      offer_on_mutex(offer.op, target);
      break;
    case Kind::Timer:
      wait_unless(offer.op != Op::Receive || object.word(word::armed) != 0, target,
                  offer.op == Op::Receive && object.word(word::periodic) != 0 ? access::close : access::any_operation,
                  access::close);
      break;
    case Kind::WaitGroup:
      if (offer.op == Op::WaitGroupWait) {
        wait_unless(object.word(word::count) == 0, target, access::acquire, access::release);
      } else {
        const Value delta = offer.operands[1];
        const bool trusted = trust_releases_ && delta < 0 && object.word(word::count) + delta >= 0;
        depend_on(target, trusted ? 0 : delta < 0 ? access::any_operation : access::receive | access::release);
        allow();
      }
      break;
    case Kind::Once:
      wait_unless(offer.op == Op::OnceEnd || object.word(word::count) != Running, target,
                  object.word(word::count) == Done ? 0 : access::any_operation, access::release);
      break;
    default:
      depend_on(target, access::any_operation);
      allow();
  }
  return false;
}

bool MoveFinder::offer_on_channel(Op op, Value channel) {
  const Shape& shape = state_->shape_of(channel);
  const auto length = static_cast<Value>(shape.words().size() - word::messages);
  const Value capacity = shape.word(word::capacity);
  const bool closed = shape.word(word::closed) != 0;
  if (op != Op::Send && op != Op::Receive) {
    depend_on(channel, op == Op::Close    ? access::send | access::close | access::observe
                       : op == Op::Length ? access::send | access::receive
                                          : 0);
    allow();
    return false;
  }
  if (closed && (op == Op::Send || length == 0)) {
    allow();
    return true;
  }
  if (capacity == 0) {
    (op == Op::Send ? senders_ : receivers_)
        .push_back({goroutine_, node_.shape->polls, static_cast<ObjectIndex>(index_of(channel)), way_});
  }
  if (op == Op::Send) {
    wait_unless(length < capacity, channel, access::send | access::close | access::observe,
                access::receive | access::close);
    return length < capacity;
  }
  wait_unless(length > 0, channel, access::receive | access::observe, access::send | access::close);
  return length > 0;
}

bool MoveFinder::offer_on_context(Op op, Value context) {
  if (op == Op::Length || op == Op::Capacity || context_with(*state_, context, word::cancelled) != 0) {
    allow();
    return true;
  }
  // A deadline passes when someone first sees it pass, so then even looking is a write.
  const bool expires = context_with(*state_, context, word::deadline) != 0;
  const Access conflicts = expires ? access::any_operation : access::close | (op == Op::Cancel ? access::observe : 0);
  for (Value each = context; each != 0; each = state_->word_of(each, word::parent)) {
    depend_on(each, conflicts);
  }
  if (op != Op::Receive || expires) {
    allow(op == Op::Cancelled && expires ? 2 : 1);
  }
  return false;
}

void MoveFinder::offer_on_record(const Offer& offer, Value record) {
  const auto size = static_cast<Value>(state_->shape_of(record).words().size());
  const Value index = offer.operands[1];
  if (index == unknown_value && offer.op == Op::Load) {
    depend_on(record, access::store_any);
    allow(std::max(size, 1));
    return;
  }
  if (index < 0 || index >= size) {
    allow();
    return;
  }
  depend_on(record, access::store(index) | (offer.op == Op::Load ? 0 : access::load(index)));
  const bool either_way = offer.op == Op::CompareAndSwap &&
                          (offer.operands[2] == unknown_value || state_->word_of(record, index) == unknown_value);
  allow(either_way ? 2 : 1);
}

void MoveFinder::offer_on_mutex(Op op, Value mutex) {
  const Value writer = state_->word_of(mutex, word::writer);
  if (op == Op::Lock && node_.shape->phase == WaitingForReaders) {
    wait_unless(state_->word_of(mutex, word::readers) == 0, mutex, access::any_operation, access::release);
  } else if (op == Op::Lock || op == Op::RLock) {
    wait_unless(writer == NoWriter, mutex, access::any_operation, access::release);
  } else {
    depend_on(mutex,
              trust_releases_ && op == Op::Unlock && writer == WriterHolds ? access::observe : access::any_operation);
    allow();
  }
}

void MoveFinder::offer_cond_wait(const Offer& offer) {
  const Value cond = state_->bind(node_, offer.operands[0]);
  const Value mutex = state_->bind(node_, offer.operands[1]);
  const bool has_mutex = fits(*state_, Op::Lock, mutex);
  if (node_.shape->phase == Arriving) {
    for (const Value object : {cond, mutex}) {
      if (is_reference(object)) {
        depend_on(object, access::any_operation);
      }
    }
    allow();
  } else if (node_.shape->ticket != 0 && std::ranges::count(state_->slots_of(state_->objects[index_of(cond)]),
                                                            index_of(state_->bind(node_, node_.shape->ticket))) != 0) {
    depend_on(cond, access::send);
  } else if (has_mutex) {
    offer_on_mutex(Op::Lock, mutex);
  } else {
    allow();
  }
}

}  // namespace chanwatch::checker
