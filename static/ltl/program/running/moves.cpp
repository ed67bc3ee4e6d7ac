#include "static/ltl/program/running/moves.hpp"

#include <algorithm>
#include <bit>

#include "static/ltl/program/running/capacity.hpp"
#include "static/ltl/program/running/races.hpp"

namespace chanwatch::data {
namespace {

constexpr std::size_t most_objects = 1024;
constexpr std::uint64_t widest_choice = 1 << 16;

}  // namespace

void EnabledMoves::find(const State& state) {
  moves.clear();
  offers_.clear();
  able = 0;
  may_race = false;
  loss.reset();
  contended = {};
  Footprint ahead;
  Slots tearable = 0;
  for (std::uint32_t slot = 0; slot < state.slots(); ++slot) {
    if (const Local* local = state.goroutine(slot)) {
      contended |= {ahead.reads & local->ahead.reads, ahead.writes & local->ahead.writes};
      ahead |= local->ahead;
      may_race |= local->may_race;
      tearable |= local->can_tear ? Slots{1} << slot : 0;
      if (local->op == Op::Load || local->op == Op::Store) {
        moves.push_back({static_cast<std::uint8_t>(slot)});
        able |= Slots{1} << slot;
      } else {
        add_moves(state, slot, *local);
      }
    }
  }
  if (!offers_.empty()) {
    add_rendezvous();
  }
  if (tearable != 0) {
    add_tears(state, tearable);
  }
}

// Until the first access that races with it, the parts of an access commute with everything, so they can wait till
// then.
void EnabledMoves::add_tears(const State& state, Slots slots) {
  for (; slots != 0; slots &= slots - 1) {
    const std::uint8_t slot = std::countr_zero(slots);
    for (std::uint32_t other = 0; other < state.slots(); ++other) {
      const Local* racer = state.goroutine(other);
      if (other != slot && racer != nullptr && is_on_memory(racer->op) && conflict(*state.goroutine(slot), *racer)) {
        moves.push_back({slot, Move::nobody, way_tear});
        break;
      }
    }
  }
}

const char* limit_met_by(const Code& code, const State& state, const Local& local) {
  switch (local.op) {
    case Op::Spawn:
      return state.free_slot() == most_goroutines ? "there are more than 64 goroutines at once" : nullptr;
    case Op::Choose:
      return static_cast<std::uint64_t>(local.operands[1]) - local.operands[0] >= widest_choice
                 ? "a random number has more than 65536 values"
                 : nullptr;
    case Op::Allocate: {
      const Layout& layout = state.layout();
      const Word count = local.operands[0];
      return layout.objects.size() - layout.globals == most_objects ? "there are more than 1024 objects at once"
             : count > most_cells || layout.end + count * std::ssize(code.kinds[local.at->target].cells) > most_cells
                 ? "memory has more than 65536 words"
                 : nullptr;
    }
    default:
      return nullptr;
  }
}

bool is_blocked(const State& state, std::uint8_t slot, const Local& local) {
  const auto word = [&] { return state[state.locate(local.operands[0])]; };
  switch (local.op) {
    case Op::Lock:
    case Op::AwaitZero:
      return word() != 0;
    case Op::ReadLock:
      return word() != 0 && local.at->number == 0;
    case Op::Sleep:
      return (word() >> slot & 1) != 0;
    default:
      return false;
  }
}

void EnabledMoves::add_moves(const State& state, std::uint8_t slot, const Local& local) {
  const std::size_t before = moves.size();
  if (local.op == Op::Communicate) {
    add_channel_moves(state, slot, local);
  } else if (const char* limit = limit_met_by(model_.code, state, local); limit != nullptr || local.op == Op::Lost) {
    loss = {limit != nullptr ? limit : model_.store.text_of(local.operands[0]), local.site};
    able |= Slots{1} << slot;
  } else if (local.op == Op::Choose) {
    for (std::uint32_t way = 0; way <= static_cast<std::uint64_t>(local.operands[1]) - local.operands[0]; ++way) {
      moves.push_back({slot, Move::nobody, static_cast<std::int32_t>(way)});
    }
  } else if (local.op == Op::Reserve || local.op == Op::FixCapacity) {
    for (std::int32_t way = 0, ways = ways_of_capacity(model_.code, state, slot); way < ways; ++way) {
      moves.push_back({slot, Move::nobody, way});
    }
  } else if (const Slots waiters = local.op == Op::Signal ? state[state.locate(local.operands[0])] : 0; waiters != 0) {
    for (Slots rest = waiters; rest != 0; rest &= rest - 1) {
      moves.push_back({slot, Move::nobody, std::countr_zero(rest)});
    }
  } else if (!is_blocked(state, slot, local)) {
    moves.push_back({slot});
  }
  able |= moves.size() > before ? Slots{1} << slot : 0;
}

bool is_ready(const State& state, const Local& local, const Case& way) {
  const Layout::Object& channel = state.layout()[object_of(local.operands[way.operand])];
  return state[channel.at + 1] != 0 || (way.sends ? state[channel.at] < channel.count : state[channel.at] > 0);
}

void EnabledMoves::add_channel_moves(const State& state, std::uint8_t slot, const Local& local) {
  const std::vector<Case>& cases = local.at->cases;
  const bool polls = local.at->number != 0;
  const std::size_t offers_before = offers_.size();
  bool must_go = false;
  for (std::int32_t index = 0; index < std::ssize(cases); ++index) {
    const Case& way = cases[index];
    const Word channel = local.operands[way.operand];
    if (channel != 0 && is_ready(state, local, way)) {
      moves.push_back({slot, Move::nobody, index});
      must_go |= !way.is_timer;
    } else if (channel != 0 && state.layout()[object_of(channel)].count == 0) {
      offers_.push_back({channel, slot, index, way.sends, polls, local.is_parked});
    }
  }
  const bool may_meet = offers_.size() > offers_before;
  if (model_.atoms.watches_buffers) {
    add_buffered_offers(state, slot, local);
  }
  if (!must_go && polls) {
    moves.push_back({slot, Move::nobody, way_default});
  } else if (!must_go && local.at->is_polled && !local.is_parked && may_meet) {
    moves.push_back({slot, Move::nobody, way_park});
  }
}

// A send hands its value straight to a receiver that waits, and a receive refills a full buffer from a sender that
// waits. The length then stays as it is, which only an atom can tell from two steps.
void EnabledMoves::add_buffered_offers(const State& state, std::uint8_t slot, const Local& local) {
  for (std::int32_t index = 0; index < std::ssize(local.at->cases); ++index) {
    const Case& way = local.at->cases[index];
    const Word channel = local.operands[way.operand];
    if (channel == 0 || (model_.atoms.footprint.reads & Footprint::of_end(way.element, false)) == 0) {
      continue;
    }
    const Layout::Object& buffer = state.layout()[object_of(channel)];
    if (buffer.count != 0 && state[buffer.at + 1] == 0 && (state[buffer.at] == 0 || state[buffer.at] == buffer.count)) {
      // Whichever could not go alone is the one that waits.
      const bool polls = local.at->number != 0 && !is_ready(state, local, way);
      if (!polls) {
        offers_.push_back({channel, slot, index, way.sends, false, false, true});
      }
    }
  }
}

// A select with a default meets only a goroutine that waits already, and then does not take its default.
void EnabledMoves::add_rendezvous() {
  for (const Offer& sender : offers_) {
    for (const Offer& receiver : offers_) {
      if (!sender.sends || receiver.sends || sender.channel != receiver.channel || sender.slot == receiver.slot ||
          (sender.polls && !receiver.is_parked) || (receiver.polls && !sender.is_parked)) {
        continue;
      }
      moves.push_back({sender.slot, receiver.slot, sender.way, receiver.way, sender.is_buffered});
      if (sender.polls || receiver.polls) {
        std::erase(moves, Move{sender.polls ? sender.slot : receiver.slot, Move::nobody, way_default});
      }
    }
  }
}

}  // namespace chanwatch::data
