#include "static/checker/parts.hpp"

#include <algorithm>
#include <numeric>

namespace chanwatch::checker {
namespace {

constexpr Value stub_mark = -1;  // In place of the procedure that made a channel.

const Shape& blank_record(Tables& tables, std::size_t fields) {
  std::vector<Value> key(fields + 1);
  key[0] = static_cast<Value>(Kind::Record);
  return tables.object(key);
}

using Blocks = std::vector<std::size_t>;  // For each object, and then each goroutine.

// Linked objects and goroutines get the same number.
Blocks blocks_without(const State& state, std::span<const ObjectIndex> bridges) {
  const std::size_t objects = state.objects.size();
  Blocks blocks(objects + state.goroutines.size());
  std::iota(blocks.begin(), blocks.end(), 0);
  const auto link = [&](std::size_t holder, ObjectIndex object) {
    if (std::ranges::count(bridges, object) == 0) {
      const std::size_t from = blocks[holder];
      const std::size_t to = blocks[object];
      std::ranges::replace(blocks, from, to);
    }
  };
  for (std::size_t holder = 0; holder < blocks.size(); ++holder) {
    const Node node = holder < objects ? state.objects[holder] : state.goroutines[holder - objects];
    for (const ObjectIndex held : state.slots_of(node)) {
      link(holder, held);
    }
    if (!node.shape->shared.dead()) {
      link(holder, shared_record);
    }
  }
  return blocks;
}

}  // namespace

std::optional<Stub> Stub::at(const State& state, Value object) {
  if (!is_reference(object) || state.shape_of(object).kind != Kind::Channel ||
      state.shape_of(object).word(word::made_in) != stub_mark) {
    return std::nullopt;
  }
  const Value bits = state.shape_of(object).word(word::made_at);
  return Stub{(bits & 1) != 0, (bits & 2) != 0};
}

Node Stub::node(Tables& tables) const {
  return {&tables.object(Values{static_cast<Value>(Kind::Channel), 0, 0, stub_mark, may_close | spent << 1})};
}

Splitter::Splitter(Tables& tables, const System& system, bool cut_bridges)
    : tables_(tables),
      blank_shared_record_(blank_record(tables, system.shared_variables)),
      cut_bridges_(cut_bridges),
      no_moves_(tables, false) {}

std::optional<std::vector<State>> Splitter::split(const State& state) {
  reducer_.analyse(state, no_moves_);
  const std::size_t objects = state.objects.size();
  std::vector<std::vector<std::size_t>> holders(objects);  // Numbered as in Blocks, so objects come first.
  for (std::size_t holder = 0; holder < objects + state.goroutines.size(); ++holder) {
    for (const ObjectIndex held :
         state.slots_of(holder < objects ? state.objects[holder] : state.goroutines[holder - objects])) {
      holders[held].push_back(holder);
    }
  }

  std::vector<ObjectIndex> bridges;
  for (ObjectIndex object = 0; cut_bridges_ && object < static_cast<ObjectIndex>(objects); ++object) {
    const Shape& shape = *state.objects[object].shape;
    const std::vector<std::size_t>& ends = holders[object];
    if (Stub::at(state, reference(object))) {
      if (ends.size() != 1 || ends[0] < objects) {
        return std::nullopt;
      }
    } else if (shape.kind == Kind::Channel && shape.slots == 0 && ends.size() == 2 && ends[0] >= objects) {
      if (const Blocks sides = blocks_without(state, {&object, 1}); sides[ends[0]] != sides[ends[1]]) {
        bridges.push_back(object);
      }
    }
  }

  const Blocks blocks = blocks_without(state, bridges);
  std::vector<State> parts;
  std::vector<bool> is_in_a_part(blocks.size());
  const auto add_part = [&](std::size_t one, std::size_t other, ObjectIndex kept) {
    const auto is_inside = [&](std::size_t member) { return blocks[member] == one || blocks[member] == other; };
    is_in_a_part[one] = is_in_a_part[other] = true;
    State& part = parts.emplace_back(state);
    for (std::size_t goroutine = 0; goroutine < state.goroutines.size(); ++goroutine) {
      if (!is_inside(objects + goroutine)) {
        part.goroutines[goroutine] = {};
      }
    }
    if (!is_inside(shared_record)) {
      part.objects[shared_record] = {&blank_shared_record_};
    }
    for (const ObjectIndex bridge : bridges) {
      if (bridge != kept) {
        const Access uses = reducer_.access_by(~GoroutineSet{0}, bridge);
        const bool closed = state.objects[bridge].shape->word(word::closed) != 0;
        part.objects[bridge] = Stub{.may_close = closed || (uses & access::close) != 0}.node(tables_);
      }
    }
  };
  for (const ObjectIndex bridge : bridges) {
    add_part(blocks[holders[bridge][0]], blocks[holders[bridge][1]], bridge);
  }
  // The shared record may be left with objects that no goroutine can reach, and their messages still count.
  for (std::size_t member = 0; member < blocks.size(); ++member) {
    const bool anchors = member >= objects || (member == shared_record && state.objects[member].shape->slots != 0);
    if (anchors && !is_in_a_part[blocks[member]]) {
      add_part(blocks[member], blocks[member], nowhere);
    }
  }
  return parts;
}

}  // namespace chanwatch::checker
