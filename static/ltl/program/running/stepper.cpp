#include "static/ltl/program/running/stepper.hpp"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <bit>

#include "base/components.hpp"
#include "static/ltl/program/running/capacity.hpp"

namespace chanwatch::data {
namespace {

constexpr std::uint32_t moves_before_looking = 16;
constexpr std::uint32_t most_moves_in_a_step = 1 << 14;
constexpr std::size_t most_states_before_main = 1 << 20;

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

Stepper::Stepper(const Model& model, Reduction reduction)
    : EnabledMoves(model), state(model.store), model_(model), reduction_(reduction), executor_(model, state) {}

std::vector<std::vector<std::uint8_t>> Stepper::initial_states(const std::function<bool()>& must_stop) {
  State first(model_.store);
  first.set_goroutine(0, Interpreter(model_.program, model_.code, model_.store, model_.depth)
                             .start(model_.store.make_box(Box::Tag::Closure, 0, {}, {})));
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
      executor_.perform(moves[0]);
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
        executor_.perform(move);
        work.push_back(copy_of(state.pack()));
        parents.push_back(known->second);
      }
    } else {
      if (local != nullptr && local->op == Op::Begin) {
        executor_.perform(moves[0]);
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
  Slots& moved = executor_.moved = move.movers();
  executor_.perform(move);
  // Most often the next request is seen at a glance to be one that others may race with.
  if (moved == Slots{1} << move.slot && move.slot < state.slots()) {
    if (const Local* next = state.goroutine(move.slot); next != nullptr && next->on_global.conflicts_with(contended)) {
      return;
    }
  }
  // A goroutine may start its own successor and end, for ever.
  for (std::uint32_t turn = 0; reduction_.partial_order && moved != 0 && turn < 2 * most_goroutines; ++turn) {
    const int slot = std::countr_zero(moved);
    moved &= moved - 1;
    take_invisible_moves(slot);
  }
}

// Stopping is always sound, so a loop that never shows itself is cut where it first repeats, or at a limit.
void Stepper::take_invisible_moves(std::uint8_t slot) {
  for (std::uint32_t count = 1; count < most_moves_in_a_step && slot < state.slots(); ++count) {
    const Local* local = state.goroutine(slot);
    if (local == nullptr || !is_invisible(slot, *local)) {
      return;
    }
    if (count >= moves_before_looking && std::has_single_bit(count)) {
      earlier_ = state.words();
    } else if (count > moves_before_looking && earlier_ == state.words()) {
      return;
    }
    executor_.perform({slot});
  }
}

bool Stepper::is_invisible(std::uint8_t slot, const Local& local) {
  switch (local.op) {
    case Op::Allocate:
    case Op::Spawn:
      return limit_met_by(model_.code, state, local) == nullptr;
    case Op::Reserve:
    case Op::FixCapacity:
      return ways_of_capacity(model_.code, state, slot) == 1;
    case Op::Capacity:
    case Op::Begin:
      return true;
    case Op::Communicate:
      if (local.at->cases.size() != 1 || local.at->number != 0 || local.operands[0] == 0 ||
          !is_ready(state, local, local.at->cases[0])) {
        return false;
      }
      break;
    case Op::Close:
    case Op::Length:
      break;
    default:
      if (!is_on_memory(local.op) || local.op == Op::Signal) {
        return false;
      }
  }
  const ObjectId object = object_of(local.operands[0]);
  if (object == 0) {
    return true;  // The length of a nil channel.
  }
  Footprint own = local.at->footprint;
  if (own.writes != 0 && state.layout()[object].is_watched) {
    return false;
  }
  // A send commutes with a receive, but changes for how long the receiver is able to move.
  if (reduction_.keeps_fairness && !is_on_memory(local.op) && local.op != Op::Length) {
    own.reads |= Footprint::of_channel(local.op == Op::Close ? local.at->type : local.at->cases[0].element);
  }
  Footprint others = model_.atoms.footprint;
  for (std::uint32_t other = 0; other < state.slots() && !own.conflicts_with(others); ++other) {
    if (const Local* each = state.goroutine(other); each != nullptr && other != slot) {
      others |= each->ahead;
    }
  }
  if (own.conflicts_with(others) && !(state.is_private(object, slot) &&
                                      (local.op != Op::Copy || state.is_private(object_of(local.operands[1]), slot)))) {
    return false;
  }
  return !is_blocked(state, slot, local);
}

}  // namespace chanwatch::data
