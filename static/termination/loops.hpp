#pragma once

#include "static/go/ir.hpp"

namespace chanwatch::termination {

using BlockId = std::int32_t;

struct Loop {
  BlockId header = 0;
  std::vector<BlockId> latches;  // The blocks that go back to the header.
  std::vector<BlockId> blocks;   // Ascending.
  bool natural = true;           // Only the header is entered from outside. A goto can break that.

  bool contains(BlockId block) const;
};

// The loops of a function's control graph. Without the edges from latches to headers the graph has no cycle.
class LoopNest {
 public:
  explicit LoopNest(const ir::Function& function);

  const std::vector<Loop>& loops() const { return loops_; }  // Outer ones first.
  const Loop* headed_by(BlockId block) const;
  const Loop* innermost(BlockId block) const;
  const std::vector<BlockId>& entries(BlockId block) const { return entries_[block]; }  // Predecessors, but no latch.
  BlockId block_of(ir::ValueId value) const { return blocks_[value]; }                  // None unless an instruction.

 private:
  void gather(BlockId header, const std::vector<std::vector<BlockId>>& latches);

  std::vector<Loop> loops_;
  std::vector<std::vector<BlockId>> entries_;
  std::vector<BlockId> blocks_;
};

}  // namespace chanwatch::termination
