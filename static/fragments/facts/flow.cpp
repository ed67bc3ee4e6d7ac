#include "static/fragments/facts/flow.hpp"

#include <algorithm>
#include <utility>

#include "static/go/instructions.hpp"

namespace chanwatch::fragments {

ir::ValueId condition_of(const ir::Function& function, BlockId block) {
  const auto branch = as_if<ir::If>(terminator(function, block));
  return branch ? branch->condition : ir::none;
}

bool follows_communication(const ir::Function& function, BlockId block) {
  const ir::ValueId condition = condition_of(function, block);
  if (condition == ir::none) {
    return false;
  }
  const auto comparison = as_if<ir::BinOp>(function.values[condition]);
  const auto tested = as_if<ir::Extract>(function.values[comparison ? comparison->x : condition]);
  return tested && ((function.values[tested->tuple].op == ir::Op::Select && tested->index <= 1) ||
                    (function.values[tested->tuple].op == ir::Op::Receive && tested->index == 1));
}

Flow::Flow(const ir::Function& function, const EffectOf& effect_of)
    : function_(function), blocks_(function.blocks.size()), graph_(drop_crashes(effect_of)) {
  for (const BlockId block : graph_.order()) {
    blocks_[block].repeats = graph_.innermost(block) != nullptr;
  }
  find_endless();
  find_joins();
}

bool Flow::reaches(BlockId from, BlockId to, BlockId avoided) const {
  std::vector<bool> marked(blocks_.size());
  if (avoided != ir::none) {
    marked[avoided] = true;
  }
  ir::mark_reachable(graph_.next(), from, marked);
  const auto is_passed = [&](BlockId block) { return marked[block] && block != avoided; };
  return from == to || (to == avoided ? std::ranges::any_of(graph_.previous()[to], is_passed) : marked[to]);
}

bool Flow::leaves_loop(BlockId block) const {
  return std::ranges::any_of(graph_.loops(),
                             [&](const Loop& loop) { return std::ranges::count(loop.exits, block) != 0; });
}

ir::Edges Flow::drop_crashes(const EffectOf& effect_of) {
  ir::Edges edges(blocks_.size());
  std::vector<bool> acts(blocks_.size());
  std::vector<bool> must_crash(blocks_.size());
  for (BlockId id = 0; id < std::ssize(blocks_); ++id) {
    Block& block = blocks_[id];
    for (ir::ValueId at = function_.blocks[id].first; at < function_.blocks[id].end && block.dies_at == ir::none;
         ++at) {
      const Effect effect = effect_of(function_.values[at]);
      acts[id] = acts[id] || effect == Effect::Acts;
      must_crash[id] = effect == Effect::Crashes && !acts[id];
      block.dies_at = effect == Effect::Crashes || effect == Effect::Ends ? at : ir::none;
    }
    if (block.dies_at == ir::none) {
      edges[id] = function_.blocks[id].next;
    }
  }
  for (bool grown = true; std::exchange(grown, false);) {
    for (BlockId id = std::ssize(blocks_) - 1; id >= 0; --id) {
      if (!must_crash[id] && !acts[id] && !edges[id].empty() &&
          std::ranges::all_of(edges[id], [&](BlockId next) { return must_crash[next]; })) {
        must_crash[id] = grown = true;
      }
    }
  }
  for (BlockId id = 0; id < std::ssize(blocks_); ++id) {
    std::vector<BlockId>& next = edges[id];
    if (next.size() != 2 || must_crash[next[0]] == must_crash[next[1]]) {
      continue;
    }
    const BlockId crash = next[must_crash[next[0]] ? 0 : 1];
    // A crash in a select's case is the program's way out. The panic after its last case, which has no line, is not.
    const bool written = blocks_[crash].dies_at == ir::none || function_.values[blocks_[crash].dies_at].line != 0;
    if (!written || !follows_communication(function_, id)) {
      std::erase(next, crash);
    }
  }
  return edges;
}

void Flow::find_endless() {
  std::vector<bool> ends(blocks_.size());
  for (const BlockId block : graph_.order()) {
    if (next(block).empty()) {
      ir::mark_reachable(graph_.previous(), block, ends);
    }
  }
  for (const BlockId block : graph_.order()) {
    blocks_[block].endless = !ends[block];
  }
  for (const Loop& loop : graph_.loops()) {
    if (!ends[loop.header]) {
      blocks_[loop.header].spins = true;
      ir::mark_reachable(graph_.previous(), loop.header, ends);
    }
  }
}

// A block's join is its post-dominator. An endless loop's header counts as an exit.
void Flow::find_joins() {
  const auto end = static_cast<BlockId>(blocks_.size());
  ir::Edges forwards(end + 1);
  ir::Edges backwards = graph_.previous();
  backwards.emplace_back();
  for (const BlockId block : graph_.order()) {
    forwards[block] = next(block);
    if (forwards[block].empty() || blocks_[block].spins) {
      forwards[block].push_back(end);
      backwards[end].push_back(block);
    }
  }
  const std::vector<BlockId> joins = ir::dominators(backwards, forwards, end);
  for (const BlockId block : graph_.order()) {
    blocks_[block].join = joins[block] == end ? ir::none : joins[block];
    for (BlockId runner : forwards[block]) {
      for (; runner != joins[block] && runner != end; runner = joins[runner]) {
        blocks_[runner].deciders.push_back(block);
      }
    }
  }
}

}  // namespace chanwatch::fragments
