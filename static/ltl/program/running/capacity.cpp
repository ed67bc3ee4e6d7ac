#include "static/ltl/program/running/capacity.hpp"

#include <algorithm>

namespace chanwatch::data {

bool appends_alone(const State& state, std::uint32_t slot) {
  const Local& local = *state.goroutine(slot);
  return local.operands[2] != 0 && !local.keeps_array &&
         !state.has_other_reference(object_of(local.operands[0]), slot, local.operands[3]);
}

std::int32_t ways_of_capacity(const Code& code, const State& state, std::uint32_t slot) {
  const Local& local = *state.goroutine(slot);
  const OpenArray array(code, state, local.operands[0]);
  if (local.op == Op::FixCapacity) {
    return static_cast<std::int32_t>(array.object.spare) + 1;
  }
  return array.may_or_may_not_hold(local.operands[1]) && !appends_alone(state, slot) ? 2 : 1;
}

Word decide_capacity(const Code& code, State& state, std::uint32_t slot, std::int32_t way) {
  const Local& local = *state.goroutine(slot);
  const OpenArray array(code, state, local.operands[0]);
  const auto narrow = [&](Word least, Word most) { state.resize(array.object.id, array.first + least, most - least); };
  if (local.op == Op::FixCapacity) {
    narrow(array.least() + way, array.least() + way);
    return array.least() + way;
  }
  const Word wanted = local.operands[1];
  if (wanted <= array.least()) {
    return wanted < 0 ? 0 : has_room;
  }
  if (appends_alone(state, slot)) {
    // A queue must not drag its dead front along, and only a new object meets the limit on memory.
    if (array.first != 0 || state.layout().end + (wanted - array.least()) * array.stride > most_cells) {
      return array.most();
    }
    narrow(wanted, std::max(array.most(), local.operands[2]));
    return has_room;
  }
  if (wanted > array.most()) {
    return 0;
  }
  way == 0 ? narrow(wanted, array.most()) : narrow(array.least(), wanted - 1);
  return way == 0 ? has_room : 0;
}

}  // namespace chanwatch::data
