#include <bit>

#include "static/ltl/program/running/capacity.hpp"
#include "static/ltl/program/running/stepper.hpp"

namespace chanwatch::data {
namespace {

constexpr std::uint32_t moves_before_looking = 16;
constexpr std::uint32_t most_moves_in_a_step = 1 << 14;

}  // namespace

// Stopping is always sound, so a loop that never shows itself is cut where it first repeats, or at a limit.
void Stepper::go_on_unseen(std::uint8_t slot) {
  for (std::uint32_t count = 1; count < most_moves_in_a_step && slot < state.slots(); ++count) {
    const Local* local = state.goroutine(slot);
    if (local == nullptr || !is_unseen(slot, *local)) {
      return;
    }
    if (count >= moves_before_looking && std::has_single_bit(count)) {
      earlier_ = state.words();
    } else if (count > moves_before_looking && earlier_ == state.words()) {
      return;
    }
    perform({slot});
  }
}

bool Stepper::is_unseen(std::uint8_t slot, const Local& local) {
  switch (local.op) {
    case Op::Allocate:
    case Op::Spawn:
      return limit_met_by(local) == nullptr;
    case Op::Stretch:
    case Op::Settle:
      return ways_of_capacity(model_.code, state, slot) == 1;
    case Op::Capacity:
    case Op::Begin:
      return true;
    case Op::Communicate:
      if (local.at->cases.size() != 1 || local.at->number != 0 || local.operands[0] == 0 ||
          !is_ready(local, local.at->cases[0])) {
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
  return !is_blocked(slot, local);
}

}  // namespace chanwatch::data
