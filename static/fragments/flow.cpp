#include "static/fragments/flow.hpp"

#include <algorithm>
#include <span>

namespace chanwatch::fragments {
namespace {

using Edges = std::vector<std::vector<BlockId>>;

std::vector<BlockId> reverse_postorder(const Edges& edges, BlockId root) {
  std::vector<BlockId> order;
  std::vector<bool> seen(edges.size());
  std::vector<std::pair<BlockId, std::size_t>> path{{root, 0}};
  seen[root] = true;
  while (!path.empty()) {
    const auto [block, index] = path.back();
    if (index == edges[block].size()) {
      order.push_back(block);
      path.pop_back();
      continue;
    }
    ++path.back().second;
    if (const BlockId next = edges[block][edges[block].size() - 1 - index]; !seen[next]) {
      seen[next] = true;
      path.emplace_back(next, 0);
    }
  }
  std::ranges::reverse(order);
  return order;
}

void mark_backwards(const Edges& previous, BlockId from, std::vector<bool>& marked) {
  for (std::vector<BlockId> open{from}; !open.empty();) {
    const BlockId block = open.back();
    open.pop_back();
    if (!marked[block]) {
      marked[block] = true;
      open.insert(open.end(), previous[block].begin(), previous[block].end());
    }
  }
}

}  // namespace

bool follows_communication(const ir::Function& function, const ir::Value& branch) {
  if (branch.op != ir::Op::If) {
    return false;
  }
  const ir::Value* tested = &function.values[branch.operands[0]];
  const bool compared = tested->op == ir::Op::BinOp;
  tested = compared ? &function.values[tested->operands[0]] : tested;
  if (tested->op != ir::Op::Extract) {
    return false;
  }
  const ir::Op source = function.values[tested->operands[0]].op;
  return (source == ir::Op::Select && tested->numbers[0] <= 1) ||
         (source == ir::Op::Receive && tested->numbers[0] == 1);
}

Flow::Flow(const ir::Function& function, const EffectOf& effect_of)
    : function_(function), blocks_(function.blocks.size()), previous_(blocks_.size()) {
  drop_crashes(effect_of);
  Edges edges;
  for (const Block& block : blocks_) {
    edges.push_back(block.next);
  }
  order_ = reverse_postorder(edges, 0);
  for (const BlockId block : order_) {
    for (const BlockId next : blocks_[block].next) {
      previous_[next].push_back(block);
    }
  }
  find_loops();
  find_endless();
  find_joins();
}

BlockId Flow::block_of(ir::ValueId value) const {
  return std::ranges::upper_bound(function_.blocks, value, {}, &ir::Block::end) - function_.blocks.begin();
}

bool Flow::leaves_loop(BlockId block) const {
  return std::ranges::any_of(
      loops_, [&](const Loop& loop) { return std::ranges::find(loop.exits, block) != loop.exits.end(); });
}

void Flow::drop_crashes(const EffectOf& effect_of) {
  std::vector<bool> acts(blocks_.size());
  std::vector<bool> doomed(blocks_.size());
  for (BlockId id = 0; id < std::ssize(blocks_); ++id) {
    Block& block = blocks_[id];
    for (ir::ValueId at = function_.blocks[id].first; at < function_.blocks[id].end && block.dies_at == ir::none;
         ++at) {
      const Effect effect = effect_of(function_.values[at]);
      acts[id] = acts[id] || effect == Effect::Acts;
      doomed[id] = effect == Effect::Crashes && !acts[id];
      block.dies_at = effect == Effect::Crashes || effect == Effect::Ends ? at : ir::none;
    }
    if (block.dies_at == ir::none) {
      block.next = function_.blocks[id].next;
    }
  }
  for (bool grown = true; std::exchange(grown, false);) {
    for (BlockId id = std::ssize(blocks_) - 1; id >= 0; --id) {
      if (!doomed[id] && !acts[id] && !blocks_[id].next.empty() &&
          std::ranges::all_of(blocks_[id].next, [&](BlockId next) { return doomed[next]; })) {
        doomed[id] = grown = true;
      }
    }
  }
  for (BlockId id = 0; id < std::ssize(blocks_); ++id) {
    std::vector<BlockId>& next = blocks_[id].next;
    if (next.size() != 2 || doomed[next[0]] == doomed[next[1]]) {
      continue;
    }
    const BlockId crash = next[doomed[next[0]] ? 0 : 1];
    // A crash in a select's case is the program's way out. The panic after its last case, which has no line, is not.
    const bool written = blocks_[crash].dies_at == ir::none || function_.values[blocks_[crash].dies_at].line != 0;
    if (!written || !follows_communication(function_, function_.values[function_.blocks[id].end - 1])) {
      std::erase(next, crash);
    }
  }
}

void Flow::find_loops() {
  std::vector<std::size_t> rank(blocks_.size());
  for (std::size_t index = 0; index < order_.size(); ++index) {
    rank[order_[index]] = index;
  }
  for (const BlockId header : order_) {
    const auto is_latch = [&](BlockId block) { return rank[block] >= rank[header]; };
    if (std::ranges::none_of(previous_[header], is_latch)) {
      continue;
    }
    Loop& loop = loops_.emplace_back(Loop{header, std::vector<bool>(blocks_.size())});
    loop.body[header] = true;
    for (const BlockId latch : previous_[header]) {
      if (is_latch(latch)) {
        mark_backwards(previous_, latch, loop.body);
      }
    }
    for (const BlockId block : order_) {
      blocks_[block].repeats = blocks_[block].repeats || loop.body[block];
      if (loop.body[block] && std::ranges::any_of(blocks_[block].next, [&](BlockId to) { return !loop.body[to]; })) {
        loop.exits.push_back(block);
      }
    }
  }
}

void Flow::find_endless() {
  std::vector<bool> ends(blocks_.size());
  for (const BlockId block : order_) {
    if (blocks_[block].next.empty()) {
      mark_backwards(previous_, block, ends);
    }
  }
  for (const BlockId block : order_) {
    blocks_[block].endless = !ends[block];
  }
  for (const Loop& loop : loops_) {
    if (!ends[loop.header]) {
      blocks_[loop.header].spins = true;
      mark_backwards(previous_, loop.header, ends);
    }
  }
}

// Post-dominators, by the iteration of Cooper, Harvey and Kennedy. An endless loop's header counts as an exit.
void Flow::find_joins() {
  const auto end = static_cast<BlockId>(blocks_.size());
  Edges forwards(end + 1);
  Edges backwards = previous_;
  backwards.emplace_back();
  for (const BlockId block : order_) {
    forwards[block] = blocks_[block].next;
    if (forwards[block].empty() || blocks_[block].spins) {
      forwards[block].push_back(end);
      backwards[end].push_back(block);
    }
  }
  const std::vector<BlockId> order = reverse_postorder(backwards, end);
  std::vector<std::size_t> rank(end + 1);
  for (std::size_t index = 0; index < order.size(); ++index) {
    rank[order[index]] = index;
  }
  std::vector<BlockId> joins(end + 1, ir::none);
  joins[end] = end;
  for (bool changed = true; std::exchange(changed, false);) {
    for (const BlockId block : std::span(order).subspan(1)) {
      BlockId join = ir::none;
      for (BlockId other : forwards[block]) {
        if (joins[other] == ir::none) {
          continue;
        }
        for (join = join == ir::none ? other : join; join != other;) {
          BlockId& later = rank[join] > rank[other] ? join : other;
          later = joins[later];
        }
      }
      changed = std::exchange(joins[block], join) != join || changed;
    }
  }
  for (const BlockId block : order_) {
    blocks_[block].join = joins[block] == end ? ir::none : joins[block];
    for (BlockId runner : forwards[block]) {
      for (; runner != joins[block] && runner != end; runner = joins[runner]) {
        blocks_[runner].deciders.push_back(block);
      }
    }
  }
}

}  // namespace chanwatch::fragments
