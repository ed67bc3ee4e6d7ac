#include "collector/objects/holdings.hpp"

namespace chanwatch::objects {
namespace {

constexpr std::size_t max_listed = 1'000'000;  // Pointers and frames, over all holdings.

template <typename Item>
void keep_each_once(std::vector<Item>& items) {
  std::ranges::sort(items);
  items.erase(std::ranges::unique(items).begin(), items.end());
}

ObjectGraph::Pointers pointers_to(std::span<const LiveGraph::Place> places, const Colouring& colouring) {
  ObjectGraph::Pointers pointers;
  for (const LiveGraph::Place place : places) {
    if (const auto pointer = colouring.pointer_to(place); pointer.node != ObjectGraph::no_node)
      pointers.push_back(pointer);
  }
  keep_each_once(pointers);
  return pointers;
}

// All that tells one holding from another.
struct HoldingKey {
  std::uint32_t stack = 0;
  Pc created_at;
  std::vector<std::pair<ListId, ObjectGraph::Pointer>> held;
  std::vector<ListId> with_in_hand;
  std::vector<ObjectGraph::Pointer> waits;

  bool operator==(const HoldingKey&) const = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const HoldingKey& key) {
    for (const auto& [list, pointer] : key.held)
      hash = Hash::combine(std::move(hash), list, pointer.node, pointer.offset);
    for (const auto& pointer : key.waits) hash = Hash::combine(std::move(hash), pointer.node, pointer.offset);
    return Hash::combine(std::move(hash), key.stack, key.created_at);
  }
};

// Reuses the key's memory, as most goroutines turn out to be like an earlier one.
void describe_holder(const LiveGraph& live, const Colouring& colouring, std::size_t index, bool in_hand,
                     HoldingKey& key) {
  const Goroutine& goroutine = live.in.snapshot.goroutines[index];
  key.stack = goroutine.stack;
  key.created_at = goroutine.created_at;
  key.held.clear();
  for (const LiveGraph::Held& held : live.held[index]) {
    const ObjectGraph::Pointer pointer = colouring.pointer_to(held.place);
    if (pointer.node != ObjectGraph::no_node) key.held.emplace_back(held.list, pointer);
  }
  keep_each_once(key.held);
  key.with_in_hand.clear();
  if (in_hand && (live.in.copy.goroutines[index].on_thread ||
                  std::ranges::any_of(live.in.snapshot.stacks[goroutine.stack].frames, &StackFrame::interrupted))) {
    key.with_in_hand = live.in.stacks.whole_frames(index);
  }
  key.waits.clear();
  for (const LiveGraph::Place wait : live.waits[index]) key.waits.push_back(colouring.pointer_to(wait));
}

// `listed` counts on from holding to holding. Past its limit, the holding is left unfinished.
ObjectGraph::Holding holding_for(const HoldingKey& key, std::size_t frames, const ObjectGraph::Pointers& in_hand,
                                 std::size_t& listed) {
  ObjectGraph::Holding holding{.frames = std::vector<ObjectGraph::Pointers>(frames), .waits = key.waits};
  listed += 1 + frames + key.waits.size();
  const auto add = [&](ListId list, ObjectGraph::Pointer pointer) {
    listed += list == every_frame ? frames + 1 : 1;
    if (listed > max_listed) return;
    if (list == every_frame && frames > 0) {
      for (ObjectGraph::Pointers& frame : holding.frames) frame.push_back(pointer);
    } else {
      (list < frames            ? holding.frames[list]
       : list == deferred_list  ? holding.deferred
       : list == finalized_list ? holding.finalized
                                : holding.others)
          .push_back(pointer);
    }
  };
  for (const auto& [list, pointer] : key.held) add(list, pointer);
  for (const ListId list : key.with_in_hand) {
    for (const ObjectGraph::Pointer pointer : in_hand) add(list, pointer);
  }
  for (ObjectGraph::Pointers& frame : holding.frames) keep_each_once(frame);
  keep_each_once(holding.others);
  return holding;
}

}  // namespace

void add_holdings(const LiveGraph& live, const Colouring& colouring, Room& room, ObjectGraph& graph) {
  constexpr std::uint64_t bytes_for_an_item = 64;
  graph.timers = pointers_to(live.timers, colouring);
  graph.in_hand = pointers_to(live.in_hand, colouring);
  graph.lent = pointers_to(live.lent, colouring);
  std::size_t listed = graph.timers.size() + graph.in_hand.size() + graph.lent.size();

  const Snapshot& snapshot = live.in.snapshot;
  absl::flat_hash_map<HoldingKey, std::size_t> indices;
  HoldingKey key;
  for (std::uint32_t index = 0; index < snapshot.goroutines.size() && room.ok(); ++index) {
    if (snapshot.goroutines[index].system) continue;
    describe_holder(live, colouring, index, !graph.in_hand.empty(), key);
    const auto [holding, added] = indices.try_emplace(key, graph.holdings.size());
    if (added) {
      const std::size_t before = listed;
      graph.holdings.push_back(holding_for(key, snapshot.stacks[key.stack].frames.size(), graph.in_hand, listed));
      room.require(listed <= max_listed);
      room.take(bytes_for_an_item * (listed - before));
    }
    graph.holdings[holding->second].goroutines.push_back(index);
  }
}

}  // namespace chanwatch::objects
