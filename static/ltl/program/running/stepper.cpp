#include "static/ltl/program/running/stepper.hpp"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <bit>

#include "base/components.hpp"
#include "static/ltl/program/running/capacity.hpp"

namespace chanwatch::data {
namespace {

constexpr std::size_t most_answers = 1 << 19;
constexpr std::size_t locals_with_usual_answers = 1 << 12;
constexpr std::size_t most_states_before_main = 1 << 20;

Word outcome(Word way, bool received) { return way * 2 + (received ? 1 : 0); }

bool has_cycle(const std::vector<std::vector<std::uint32_t>>& successors) {
  bool found = false;
  for_each_component(
      successors.size(), [&](std::uint32_t node) -> const auto& { return successors[node]; },
      [&](std::span<const std::uint32_t> members) {
        found |= members.size() > 1 || std::ranges::count(successors[members[0]], members[0]) != 0;
      });
  return found;
}

}  // namespace

std::size_t Stepper::QuestionHash::operator()(const Question& question) const {
  std::uint64_t hash = reinterpret_cast<std::uintptr_t>(question.local);
  for (const Word word : question.reply) {
    hash = (std::rotl(hash, 23) ^ static_cast<std::uint64_t>(word)) * 0x9e3779b97f4a7c15;
  }
  return hash ^ hash >> 32;
}

Stepper::Stepper(const Model& model, Reduction reduction)
    : state(model.store),
      model_(model),
      reduction_(reduction),
      interpreter_(model.program, model.code, model.store, model.depth),
      usual_answers_(locals_with_usual_answers) {}

std::vector<std::vector<std::uint8_t>> Stepper::initial_states(const std::function<bool()>& must_stop) {
  State first(model_.store);
  first.set_goroutine(0, interpreter_.start(model_.store.make_box(Box::Tag::Closure, 0, {}, {})));
  const auto copy_of = [](Bytes bytes) { return std::vector(bytes.begin(), bytes.end()); };
  std::vector<std::vector<std::uint8_t>> found;
  std::deque<std::vector<std::uint8_t>> work{copy_of(first.pack())};
  std::deque<std::uint32_t> parents{0};  // Of those. Number 0 stands for the start.
  absl::flat_hash_map<std::vector<std::uint8_t>, std::uint32_t> seen;
  std::vector<std::vector<std::uint32_t>> successors(1);
  std::optional<Loss> first_loss;
  for (; !work.empty(); work.pop_front(), parents.pop_front()) {
    open(work.front());
    const Local* local = state.slots() == 0 ? nullptr : state.goroutine(0);
    // Where there is one way on, only a few states are kept: enough to notice a cycle.
    const auto goes_on = [&] {
      return local != nullptr && !moves.empty() && local->op != Op::Begin && local->op != Op::Spawn &&
             local->op != Op::Exit && local->op != Op::Spin;
    };
    for (int steps = 0; goes_on() && moves.size() == 1 && steps < 256; ++steps) {
      perform(moves[0]);
      survey();
      local = state.slots() == 0 ? nullptr : state.goroutine(0);
    }
    work.front() = copy_of(state.pack());
    open(work.front());
    const auto [known, is_new] = seen.try_emplace(work.front(), successors.size());
    successors.resize(seen.size() + 1);
    successors[parents.front()].push_back(known->second);
    if (loss) {
      first_loss = first_loss ? first_loss : loss;
    } else if (!is_new) {
      continue;
    } else if (goes_on() && (seen.size() + work.size() > most_states_before_main || must_stop())) {
      first_loss = {"the packages' initializers are too long to follow", local->site};
      break;
    } else if (goes_on()) {
      for (const Move& move : moves) {
        state.revert();
        perform(move);
        work.push_back(copy_of(state.pack()));
        parents.push_back(known->second);
      }
    } else {
      if (local != nullptr && local->op == Op::Begin) {
        perform(moves[0]);
      }
      found.push_back(copy_of(state.pack()));
    }
  }
  loss = first_loss || !has_cycle(successors) ? first_loss : Loss{"the packages' initializers may never end"};
  return found;
}

void Stepper::open(Bytes packed) {
  state.open(packed);
  survey();
}

void Stepper::take(const Move& move) {
  state.revert();
  moved_ = move.movers();
  perform(move);
  // Most often the next request is seen at a glance to be one that others may race with.
  if (moved_ == Slots{1} << move.slot && move.slot < state.slots()) {
    if (const Local* next = state.goroutine(move.slot); next != nullptr && next->on_global.conflicts_with(contended_)) {
      return;
    }
  }
  // A goroutine may start its own successor and end, for ever.
  for (std::uint32_t turn = 0; reduction_.partial_order && moved_ != 0 && turn < 2 * most_goroutines; ++turn) {
    const int slot = std::countr_zero(moved_);
    moved_ &= moved_ - 1;
    go_on_unseen(slot);
  }
}

Stepper::Answer Stepper::ask(const Local& local, std::span<const Word> reply) {
  const auto work_out = [&]() -> Answer {
    const Local* next = interpreter_.resume(local, reply);
    return {next, next == nullptr ? !local.holds.empty() : !std::ranges::includes(next->holds, local.holds), true};
  };
  Question question{&local};
  if (reply.size() > question.reply.size()) {
    return work_out();
  }
  for (std::size_t i = 0; i < question.reply.size(); ++i) {
    question.reply[i] = i < reply.size() ? reply[i] : 0;
  }
  if (const auto known = answers_.find(question); known != answers_.end()) {
    return known->second;
  }
  if (answers_.size() >= most_answers) {
    answers_.clear();
  }
  return answers_.emplace(question, work_out()).first->second;
}

inline void Stepper::answer(std::uint8_t slot, const Local& local, std::span<const Word> reply) {
  if (reply.size() == 1) {
    return answer(slot, local, reply[0]);
  }
  const Answer given = ask(local, reply);
  may_have_garbage_ |= given.lets_go;
  state.set_goroutine(slot, given.local);
}

inline void Stepper::answer(std::uint8_t slot, const Local& local, Word reply) {
  const bool is_usual = local.id < std::ssize(usual_answers_) && reply >= 0 && reply < std::ssize(usual_answers_[0]);
  Answer unusual;
  Answer& given = is_usual ? usual_answers_[local.id][reply] : unusual;
  if (!given.is_known) {
    given = ask(local, {&reply, 1});
  }
  may_have_garbage_ |= given.lets_go;
  state.set_goroutine(slot, given.local);
}

void Stepper::perform(const Move& move) {
  if (before_each) {
    before_each(move);
  }
  const Local& local = *state.goroutine(move.slot);
  if (move.way == way_tear) {
    state.set_goroutine(move.slot, interpreter_.tear(local));
    return state.collect_garbage();
  }
  const Word first = local.operands.empty() ? 0 : local.operands[0];
  switch (local.op) {
    case Op::Load:
      answer(move.slot, local, std::span(state.words()).subspan(state.locate(first), local.at->out.size));
      break;
    case Op::Communicate:
      communicate(move, local);
      break;
    case Op::Allocate:
      answer(move.slot, local,
             state.allocate(move.slot, local.at->target, Layout::extent_of(first, local.operands[1])));
      may_have_garbage_ = true;
      break;
    case Op::Stretch:
    case Op::Settle:
      answer(move.slot, local, decide_capacity(model_.code, state, move.slot, move.way));
      break;
    case Op::Close: {
      const std::uint32_t closed = state.locate(first) + 1;
      const bool was_open = state[closed] == 0;
      state.set(closed, 1);
      answer(move.slot, local, was_open ? 1 : 0);
      break;
    }
    case Op::Length:
      answer(move.slot, local, first == 0 ? 0 : state[state.locate(first)]);
      break;
    case Op::Capacity:
      answer(move.slot, local, first == 0 ? 0 : state.layout()[object_of(first)].count);
      break;
    case Op::Spawn:
      spawn(move, local);
      break;
    case Op::Choose:
      answer(move.slot, local, apply(Operator::Add, {}, first, move.way));
      break;
    case Op::Exit:
      while (state.slots() > 0) {
        state.set_goroutine(state.slots() - 1, nullptr);
      }
      may_have_garbage_ = true;
      break;
    case Op::Begin:
    case Op::Yield:
    case Op::Spin:
      answer(move.slot, local, 0);
      break;
    default:
      access_memory(move, local);
  }
  if (std::exchange(may_have_garbage_, false)) {
    state.collect_garbage();
  }
}

void Stepper::spawn(const Move& move, const Local& local) {
  const std::uint32_t slot = state.free_slot();
  const auto [known, is_new] = answers_.try_emplace({nullptr, {local.operands[0]}});
  if (is_new) {
    known->second.local = interpreter_.start(local.operands[0]);
  }
  state.set_goroutine(slot, known->second.local);
  moved_ |= Slots{1} << slot;
  may_have_garbage_ = true;
  answer(move.slot, local, 0);
}

void Stepper::write(Word pointer, std::span<const Word> words) {
  const Layout::Object& object = state.layout()[object_of(pointer)];
  const std::uint32_t at = object.at + offset_of(pointer);
  constexpr std::uint64_t references = ~std::uint64_t{0} << (index_bits + offset_bits);
  const bool has_references = object.first_reference != object.end_reference;
  for (std::size_t i = 0; i < words.size(); ++i) {
    may_have_garbage_ |= has_references && (state[at + i] & references) != 0;
    state.set(at + i, words[i]);
  }
  if (object.is_watched && !is_global(object.id)) {
    write(pointer_to(model_.code.kinds[object.kind].mirror), std::span(state.words()).subspan(object.at, object.size));
  }
}

void Stepper::access_memory(const Move& move, const Local& local) {
  const Word pointer = local.operands[0];
  const std::span<const Word> given = local.operands.subspan(1);
  const std::uint32_t at = state.locate(pointer);
  const auto set = [&](Word value, Word offset = 0) { write(pointer + offset, {&value, 1}); };
  Word reply = 0;
  switch (local.op) {
    case Op::Store:
      write(pointer, given);
      break;
    case Op::Copy: {
      const auto from = state.words().begin() + state.locate(given[0]);
      reply_.assign(from, from + given[1]);
      write(pointer, reply_);
      break;
    }
    case Op::Update:
    case Op::Swap:
      reply = state[at];
      set(local.op == Op::Swap ? given[0] : apply(local.at->arithmetic, local.at->integer, reply, given[0]));
      break;
    case Op::CompareSwap:
      if (std::equal(given.begin(), given.begin() + given.size() / 2, state.words().begin() + at)) {
        write(pointer, given.subspan(given.size() / 2));
        reply = 1;
      }
      break;
    case Op::Lock:
      set(1);
      break;
    case Op::ReadLock:
      reply = state[at] == 0 ? 1 : 0;
      set(state[at + 1] + reply, 1);
      break;
    case Op::Enlist:
      set(state[at] | static_cast<Word>(Slots{1} << move.slot));
      break;
    case Op::Signal:
      set(state[at] & ~static_cast<Word>(Slots{1} << move.way));
      break;
    default:
      break;
  }
  answer(move.slot, local, reply);
}

void Stepper::communicate(const Move& move, const Local& local) {
  if (move.way == way_park) {
    return state.set_goroutine(move.slot, interpreter_.park(local));
  }
  if (move.way == way_default) {
    return answer(move.slot, local, outcome(way_default, false));
  }
  const Case& way = local.at->cases[move.way];
  const Layout::Object& channel = state.layout()[object_of(local.operands[way.operand])];
  const Word length = state[channel.at];
  if (way.sends ? state[channel.at + 1] != 0 : length == 0) {
    return answer(move.slot, local, outcome(way.sends ? way_closed : move.way, false));
  }
  may_have_garbage_ |= channel.first_reference != channel.end_reference;
  if (!way.sends) {
    return receive_from_buffer(move.slot, move.way);
  }
  const std::span<const Word> sent = local.operands.subspan(way.operand + 1, way.size);
  if (move.partner != Move::nobody && length == 0) {
    reply_.assign(1, outcome(move.partner_way, true));
    reply_.insert(reply_.end(), sent.begin(), sent.end());
    answer(move.partner, *state.goroutine(move.partner), reply_);
  } else {
    if (move.partner != Move::nobody) {
      receive_from_buffer(move.partner, move.partner_way);
    }
    for (std::uint32_t i = 0; i < way.size; ++i) {
      state.set(channel.at + channel_header + state[channel.at] * way.size + i, sent[i]);
    }
    state.set(channel.at, state[channel.at] + 1);
  }
  answer(move.slot, local, outcome(move.way, false));
}

void Stepper::receive_from_buffer(std::uint8_t slot, std::int32_t way) {
  const Local& local = *state.goroutine(slot);
  const std::uint32_t size = local.at->cases[way].size;
  const std::uint32_t channel = state.locate(local.operands[local.at->cases[way].operand]);
  const std::uint32_t buffer = channel + channel_header;
  const std::uint32_t used = state[channel] * size;
  reply_.resize(1 + size);
  reply_[0] = outcome(way, true);
  for (std::uint32_t i = 0; i < used; ++i) {
    if (i < size) {
      reply_[1 + i] = state[buffer + i];
    }
    state.set(buffer + i, i + size < used ? state[buffer + i + size] : 0);
  }
  state.set(channel, state[channel] - 1);
  answer(slot, local, reply_);
}

}  // namespace chanwatch::data
