#include "static/ltl/program/running/executor.hpp"

#include <algorithm>
#include <bit>

#include "static/ltl/program/running/capacity.hpp"

namespace chanwatch::data {
namespace {

constexpr std::size_t most_continuations = 1 << 19;
constexpr std::size_t locals_in_the_table = 1 << 12;

Word outcome(Word way, bool received) { return way * 2 + (received ? 1 : 0); }

}  // namespace

std::size_t Executor::ResumptionHash::operator()(const Resumption& resumption) const {
  std::uint64_t hash = reinterpret_cast<std::uintptr_t>(resumption.local);
  for (const Word word : resumption.reply) {
    hash = (std::rotl(hash, 23) ^ static_cast<std::uint64_t>(word)) * 0x9e3779b97f4a7c15;
  }
  return hash ^ hash >> 32;
}

Executor::Executor(const Model& model, State& state)
    : model_(model),
      state_(state),
      interpreter_(model.program, model.code, model.store, model.depth),
      usual_continuations_(locals_in_the_table) {}

Executor::Continuation Executor::continuation_of(const Local& local, std::span<const Word> reply) {
  const auto work_out = [&]() -> Continuation {
    const Local* next = interpreter_.resume(local, reply);
    return {next, next == nullptr ? !local.holds.empty() : !std::ranges::includes(next->holds, local.holds), true};
  };
  Resumption resumption{&local};
  if (reply.size() > resumption.reply.size()) {
    return work_out();
  }
  for (std::size_t i = 0; i < resumption.reply.size(); ++i) {
    resumption.reply[i] = i < reply.size() ? reply[i] : 0;
  }
  if (const auto known = continuations_.find(resumption); known != continuations_.end()) {
    return known->second;
  }
  if (continuations_.size() >= most_continuations) {
    continuations_.clear();
  }
  return continuations_.emplace(resumption, work_out()).first->second;
}

// Every move ends here, so a call would show in the time of a search.
[[gnu::always_inline]] inline void Executor::resume(std::uint8_t slot, const Local& local, Word reply) {
  const bool is_usual =
      local.id < std::ssize(usual_continuations_) && reply >= 0 && reply < std::ssize(usual_continuations_[0]);
  Continuation unusual;
  Continuation& given = is_usual ? usual_continuations_[local.id][reply] : unusual;
  if (!given.is_known) {
    given = continuation_of(local, {&reply, 1});
  }
  may_have_garbage_ |= given.drops_reference;
  state_.set_goroutine(slot, given.local);
}

[[gnu::always_inline]] inline void Executor::resume(std::uint8_t slot, const Local& local,
                                                    std::span<const Word> reply) {
  if (reply.size() == 1) {
    return resume(slot, local, reply[0]);
  }
  const Continuation given = continuation_of(local, reply);
  may_have_garbage_ |= given.drops_reference;
  state_.set_goroutine(slot, given.local);
}

void Executor::perform(const Move& move) {
  if (before_each) {
    before_each(move);
  }
  const Local& local = *state_.goroutine(move.slot);
  if (move.way == way_tear) {
    state_.set_goroutine(move.slot, interpreter_.tear(local));
    return state_.collect_garbage();
  }
  const Word first = local.operands.empty() ? 0 : local.operands[0];
  switch (local.op) {
    case Op::Load:
      resume(move.slot, local, std::span(state_.words()).subspan(state_.locate(first), local.at->out.size));
      break;
    case Op::Communicate:
      communicate(move, local);
      break;
    case Op::Allocate:
      resume(move.slot, local,
             state_.allocate(move.slot, local.at->target, Layout::extent_of(first, local.operands[1])));
      may_have_garbage_ = true;
      break;
    case Op::Reserve:
    case Op::FixCapacity:
      resume(move.slot, local, decide_capacity(model_.code, state_, move.slot, move.way));
      break;
    case Op::Close: {
      const std::uint32_t closed = state_.locate(first) + 1;
      const bool was_open = state_[closed] == 0;
      state_.set(closed, 1);
      resume(move.slot, local, was_open ? 1 : 0);
      break;
    }
    case Op::Length:
      resume(move.slot, local, first == 0 ? 0 : state_[state_.locate(first)]);
      break;
    case Op::Capacity:
      resume(move.slot, local, first == 0 ? 0 : state_.layout()[object_of(first)].count);
      break;
    case Op::Spawn:
      spawn(move, local);
      break;
    case Op::Choose:
      resume(move.slot, local, apply(Operator::Add, {}, first, move.way));
      break;
    case Op::Exit:
      while (state_.slots() > 0) {
        state_.set_goroutine(state_.slots() - 1, nullptr);
      }
      may_have_garbage_ = true;
      break;
    case Op::Begin:
    case Op::Yield:
    case Op::Spin:
      resume(move.slot, local, 0);
      break;
    default:
      access_memory(move, local);
  }
  if (std::exchange(may_have_garbage_, false)) {
    state_.collect_garbage();
  }
}

void Executor::spawn(const Move& move, const Local& local) {
  const std::uint32_t slot = state_.free_slot();
  const auto [known, is_new] = continuations_.try_emplace({nullptr, {local.operands[0]}});
  if (is_new) {
    known->second.local = interpreter_.start(local.operands[0]);
  }
  state_.set_goroutine(slot, known->second.local);
  moved |= Slots{1} << slot;
  may_have_garbage_ = true;
  resume(move.slot, local, 0);
}

void Executor::write(Word pointer, std::span<const Word> words) {
  const Layout::Object& object = state_.layout()[object_of(pointer)];
  const std::uint32_t at = object.at + offset_of(pointer);
  constexpr std::uint64_t references = ~std::uint64_t{0} << (index_bits + offset_bits);
  const bool has_references = object.first_reference != object.end_reference;
  for (std::size_t i = 0; i < words.size(); ++i) {
    may_have_garbage_ |= has_references && (state_[at + i] & references) != 0;
    state_.set(at + i, words[i]);
  }
  if (object.is_watched && !is_global(object.id)) {
    write(pointer_to(model_.code.kinds[object.kind].mirror), std::span(state_.words()).subspan(object.at, object.size));
  }
}

void Executor::access_memory(const Move& move, const Local& local) {
  const Word pointer = local.operands[0];
  const std::span<const Word> given = local.operands.subspan(1);
  const std::uint32_t at = state_.locate(pointer);
  const auto set = [&](Word value, Word offset = 0) { write(pointer + offset, {&value, 1}); };
  Word reply = 0;
  switch (local.op) {
    case Op::Store:
      write(pointer, given);
      break;
    case Op::Copy: {
      const auto from = state_.words().begin() + state_.locate(given[0]);
      reply_.assign(from, from + given[1]);
      write(pointer, reply_);
      break;
    }
    case Op::Update:
    case Op::Swap:
      reply = state_[at];
      set(local.op == Op::Swap ? given[0] : apply(local.at->arithmetic, local.at->integer, reply, given[0]));
      break;
    case Op::CompareSwap:
      if (std::equal(given.begin(), given.begin() + given.size() / 2, state_.words().begin() + at)) {
        write(pointer, given.subspan(given.size() / 2));
        reply = 1;
      }
      break;
    case Op::Lock:
      set(1);
      break;
    case Op::ReadLock:
      reply = state_[at] == 0 ? 1 : 0;
      set(state_[at + 1] + reply, 1);
      break;
    case Op::AddWaiter:
      set(state_[at] | static_cast<Word>(Slots{1} << move.slot));
      break;
    case Op::Signal:
      set(state_[at] & ~static_cast<Word>(Slots{1} << move.way));
      break;
    default:
      break;
  }
  resume(move.slot, local, reply);
}

void Executor::communicate(const Move& move, const Local& local) {
  if (move.way == way_park) {
    return state_.set_goroutine(move.slot, interpreter_.park(local));
  }
  if (move.way == way_default) {
    return resume(move.slot, local, outcome(way_default, false));
  }
  const Case& way = local.at->cases[move.way];
  const Layout::Object& channel = state_.layout()[object_of(local.operands[way.operand])];
  const Word length = state_[channel.at];
  if (way.sends ? state_[channel.at + 1] != 0 : length == 0) {
    return resume(move.slot, local, outcome(way.sends ? way_closed : move.way, false));
  }
  may_have_garbage_ |= channel.first_reference != channel.end_reference;
  if (!way.sends) {
    return receive_from_buffer(move.slot, move.way);
  }
  const std::span<const Word> sent = local.operands.subspan(way.operand + 1, way.size);
  if (move.partner != Move::nobody && length == 0) {
    reply_.assign(1, outcome(move.partner_way, true));
    reply_.insert(reply_.end(), sent.begin(), sent.end());
    resume(move.partner, *state_.goroutine(move.partner), reply_);
  } else {
    if (move.partner != Move::nobody) {
      receive_from_buffer(move.partner, move.partner_way);
    }
    for (std::uint32_t i = 0; i < way.size; ++i) {
      state_.set(channel.at + channel_header + state_[channel.at] * way.size + i, sent[i]);
    }
    state_.set(channel.at, state_[channel.at] + 1);
  }
  resume(move.slot, local, outcome(move.way, false));
}

void Executor::receive_from_buffer(std::uint8_t slot, std::int32_t way) {
  const Local& local = *state_.goroutine(slot);
  const std::uint32_t size = local.at->cases[way].size;
  const std::uint32_t channel = state_.locate(local.operands[local.at->cases[way].operand]);
  const std::uint32_t buffer = channel + channel_header;
  const std::uint32_t used = state_[channel] * size;
  reply_.resize(1 + size);
  reply_[0] = outcome(way, true);
  for (std::uint32_t i = 0; i < used; ++i) {
    if (i < size) {
      reply_[1 + i] = state_[buffer + i];
    }
    state_.set(buffer + i, i + size < used ? state_[buffer + i + size] : 0);
  }
  state_.set(channel, state_[channel] - 1);
  resume(slot, local, reply_);
}

}  // namespace chanwatch::data
