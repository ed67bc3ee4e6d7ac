#include "collector/heap/walk.hpp"

#include <algorithm>

#include "collector/heap/graph.hpp"
#include "collector/heap/plain_memory.hpp"
#include "collector/heap/references.hpp"

namespace chanwatch {
namespace {

constexpr std::size_t max_splits = 1 << 16;  // And one for each blocked goroutine.

// Every g is an object with pointers, so this checks the list of spans against the list of goroutines.
bool holds_every_goroutine(HeapCopy& copy) {
  for (std::size_t i = 0; i < copy.goroutines.size(); ++i) {
    if (copy.image.words_at(copy.goroutines[i].g, copy.layout.g.size).empty()) return false;
  }
  return true;
}

}  // namespace

void walk_heap(HeapCopy& copy, StackMaps& maps, Snapshot& snapshot, const WalkHooks& hooks) {
  copy.image.index();
  if (!holds_every_goroutine(copy)) {
    snapshot.reach_defect = "the heap's list of spans leaves out a goroutine";
    return;
  }
  scan_plain_memory(copy, hooks.on_plain_memory);
  snapshot.reach_defect = copy.allowance.defect();
  if (!snapshot.reach_defect.empty()) return;
  for (const AddressRange range : copy.leftovers) std::ranges::fill(copy.image.words_at(range.begin, range.size()), 0);
  // The upper bound of a stack is the address of whatever follows it.
  for (const Address g : copy.goroutines.others()) {
    std::ranges::fill(copy.image.words_at(g + copy.layout.g.stack_high, 8), 0);
    copy.image.clear_slack(g, copy.layout.g.size);
  }
  if (hooks.before_blanking) hooks.before_blanking();
  const References references(copy, maps, snapshot);

  std::vector<Words> roots{copy.roots};
  std::vector<Holder> holders;
  for (std::size_t i = 0; i < snapshot.goroutines.size(); ++i) {
    Goroutine& goroutine = snapshot.goroutines[i];
    if (is_root(goroutine)) {
      roots.push_back(references.of(i));
      continue;
    }
    holders.push_back({references.of(i), goroutine.objects, copy.goroutines[i].stack_size + copy.layout.g.size});
    goroutine.node = holders.size();
  }

  HeapGraph graph = build_graph(copy.image, roots, holders, max_splits + holders.size());
  snapshot.reach = std::move(graph.reach);
  auto node = graph.waited.begin();
  for (Goroutine& goroutine : snapshot.goroutines) {
    if (is_root(goroutine)) continue;
    for (WaitedObject& object : goroutine.objects) object.node = *node++;
  }
}

}  // namespace chanwatch
