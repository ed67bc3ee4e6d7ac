#include "static/go/control_flow.hpp"

#include <span>

#include "base/components.hpp"
#include "static/go/instructions.hpp"

namespace chanwatch::ir {
namespace {

std::vector<std::size_t> ranks_in(const std::vector<BlockId>& order, std::size_t blocks) {
  std::vector<std::size_t> ranks(blocks);
  for (std::size_t index = 0; index < order.size(); ++index) {
    ranks[order[index]] = index;
  }
  return ranks;
}

}  // namespace

BlockId block_of(const Function& function, ValueId value) {
  const auto block = std::ranges::upper_bound(function.blocks, value, {}, &Block::end);
  return block == function.blocks.end() || value < block->first ? none
                                                                : static_cast<BlockId>(block - function.blocks.begin());
}

const Value& terminator(const Function& function, BlockId block) {
  return function.values[function.blocks[block].end - 1];
}

Edges successors(const Function& function) {
  Edges edges;
  for (const Block& block : function.blocks) {
    edges.emplace_back(block.next.begin(), block.next.end());
  }
  return edges;
}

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
    // Last first, so that a branch's first successor comes first in the result.
    if (const BlockId next = edges[block][edges[block].size() - 1 - index]; !seen[next]) {
      seen[next] = true;
      path.emplace_back(next, 0);
    }
  }
  std::ranges::reverse(order);
  return order;
}

void mark_reachable(const Edges& edges, BlockId from, std::vector<bool>& marked) {
  for (std::vector<BlockId> open{from}; !open.empty();) {
    const BlockId block = open.back();
    open.pop_back();
    if (!marked[block]) {
      marked[block] = true;
      open.insert(open.end(), edges[block].begin(), edges[block].end());
    }
  }
}

// By the iteration of Cooper, Harvey and Kennedy.
std::vector<BlockId> dominators(const Edges& next, const Edges& previous, BlockId root) {
  const std::vector<BlockId> order = reverse_postorder(next, root);
  const std::vector<std::size_t> ranks = ranks_in(order, next.size());
  std::vector<BlockId> nearest(next.size(), none);
  nearest[root] = root;
  for (bool changed = true; std::exchange(changed, false);) {
    for (const BlockId block : std::span(order).subspan(1)) {
      BlockId common = none;
      for (BlockId other : previous[block]) {
        if (nearest[other] == none) {
          continue;
        }
        for (common = common == none ? other : common; common != other;) {
          BlockId& later = ranks[common] > ranks[other] ? common : other;
          later = nearest[later];
        }
      }
      changed = std::exchange(nearest[block], common) != common || changed;
    }
  }
  return nearest;
}

bool leads_to(const Function& function, ValueId from, ValueId to, ValueId barrier) {
  std::vector<bool> seen(function.blocks.size());
  const ValueId start = std::max(from + 1, function.blocks.front().first);
  std::vector<std::pair<BlockId, ValueId>> work{{std::max(block_of(function, from), 0), start}};
  while (!work.empty()) {
    const auto [block, first] = work.back();
    work.pop_back();
    const bool is_barred = barrier >= first && barrier < function.blocks[block].end;
    if (to >= first && to < (is_barred ? barrier : function.blocks[block].end)) {
      return true;
    }
    for (const BlockId next : function.blocks[block].next) {
      if (!is_barred && !seen[next]) {
        seen[next] = true;
        work.emplace_back(next, function.blocks[next].first);
      }
    }
  }
  return false;
}

std::vector<std::pair<std::uint32_t, std::uint32_t>> statement_spans(const Function& function) {
  auto spans = function.spans;
  std::ranges::sort(spans);
  decltype(spans) merged;
  for (const auto& span : spans) {
    if (!merged.empty() && span.first <= merged.back().second) {
      merged.back().second = std::max(merged.back().second, span.second);
    } else {
      merged.push_back(span);
    }
  }
  return merged;
}

FunctionId loop_body_of(const Program& program, const Function& function, const Value& call) {
  if (call.op != Op::Call || as<Call>(call).arguments.size() != 1) {
    return none;
  }
  const FunctionId body = function_of(function, as<Call>(call).arguments[0]);
  return body != none && program.functions[body].kind == FunctionKind::LoopBody ? body : none;
}

ControlFlow::ControlFlow(Edges next) : next_(std::move(next)), previous_(next_.size()), cycles_(number_cycles(next_)) {
  if (next_.empty()) {
    return;
  }
  order_ = reverse_postorder(next_, 0);
  ranks_ = ranks_in(order_, next_.size());
  for (const BlockId block : order_) {
    for (const BlockId to : next_[block]) {
      previous_[to].push_back(block);
    }
  }
  for (const BlockId block : order_) {
    if (std::ranges::any_of(previous_[block], [&](BlockId from) { return is_back_edge(from, block); })) {
      add_loop(block);
    }
  }
}

// Walks back from the latches to the header. It gets to the function's entry if there is another way in.
void ControlFlow::add_loop(BlockId header) {
  Loop& loop = loops_.emplace_back(Loop{header});
  std::vector<bool> body(next_.size());
  body[header] = true;
  for (const BlockId from : previous_[header]) {
    if (is_back_edge(from, header)) {
      loop.latches.push_back(from);
      mark_reachable(previous_, from, body);
    }
  }
  for (const BlockId block : order_) {
    if (body[block]) {
      loop.blocks.push_back(block);
      if (std::ranges::any_of(next_[block], [&](BlockId to) { return !body[to]; })) {
        loop.exits.push_back(block);
      }
    }
  }
  std::ranges::sort(loop.blocks);
  loop.natural = header == 0 || !body[0];
}

const Loop* ControlFlow::headed_by(BlockId block) const {
  const auto loop = std::ranges::find(loops_, block, &Loop::header);
  return loop == loops_.end() ? nullptr : &*loop;
}

const Loop* ControlFlow::innermost(BlockId block) const {
  const auto loop =
      std::find_if(loops_.rbegin(), loops_.rend(), [&](const Loop& each) { return each.contains(block); });
  return loop == loops_.rend() ? nullptr : &*loop;
}

}  // namespace chanwatch::ir
