#pragma once

#include <algorithm>
#include <vector>

#include "static/go/ir.hpp"

namespace chanwatch::ir {

using BlockId = std::int32_t;
using Edges = std::vector<std::vector<BlockId>>;  // By block.

BlockId block_of(const Function& function, ValueId value);  // None unless it is an instruction.
const Value& terminator(const Function& function, BlockId block);
Edges successors(const Function& function);

std::vector<BlockId> reverse_postorder(const Edges& edges, BlockId root);          // Of what the root reaches.
void mark_reachable(const Edges& edges, BlockId from, std::vector<bool>& marked);  // It stops at what is marked.

// Each block's nearest dominator, and the root's is itself. None for what the root does not reach.
std::vector<BlockId> dominators(const Edges& next, const Edges& previous, BlockId root);

// Whether `to` can run after `from`, or after the function's start if that is none, with no run of `barrier` between.
bool leads_to(const Function& function, ValueId from, ValueId to, ValueId barrier = none);

// The first and last lines of the statements that have several. They are in order, and those that overlap are one.
std::vector<std::pair<std::uint32_t, std::uint32_t>> statement_spans(const Function& function);

// The body of the range-over-func loop that this call runs, if it runs one.
FunctionId loop_body_of(const Program& program, const Function& function, const Value& call);

struct Loop {
  BlockId header = 0;
  std::vector<BlockId> latches;  // The blocks that go back to the header.
  std::vector<BlockId> blocks;   // Ascending.
  std::vector<BlockId> exits;    // Its blocks that can leave it.
  bool natural = true;           // Only the header is entered from outside. A goto can break that.

  bool contains(BlockId block) const { return std::ranges::binary_search(blocks, block); }
};

// The blocks that a function's entry reaches, and their loops. Without the edges from latches to headers there is no
// cycle.
class ControlFlow {
 public:
  explicit ControlFlow(const Function& function) : ControlFlow(successors(function)) {}
  explicit ControlFlow(Edges next);  // For an analysis that drops edges.

  const Edges& next() const { return next_; }
  const Edges& previous() const { return previous_; }
  const std::vector<BlockId>& order() const { return order_; }  // Reverse postorder.
  bool is_back_edge(BlockId from, BlockId to) const { return ranks_[from] >= ranks_[to]; }

  const std::vector<Loop>& loops() const { return loops_; }  // Outer ones first.
  const Loop* headed_by(BlockId block) const;
  const Loop* innermost(BlockId block) const;
  bool repeats(BlockId block) const { return cycles_[block] != 0; }  // It lies on a cycle.

 private:
  void add_loop(BlockId header);

  Edges next_;
  Edges previous_;
  std::vector<BlockId> order_;
  std::vector<std::size_t> ranks_;
  std::vector<Loop> loops_;
  std::vector<std::uint32_t> cycles_;
};

}  // namespace chanwatch::ir
