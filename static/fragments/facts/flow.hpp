#pragma once

#include <functional>

#include "static/go/control_flow.hpp"

namespace chanwatch::fragments {

using ir::BlockId;
using ir::Loop;

// The control flow of one function, without the branches that lead only to a crash. Those would make every later
// operation depend on them, and would let the end of the process excuse any wait.
class Flow {
 public:
  struct Block {
    ir::ValueId dies_at = ir::none;  // A panic, or a call that never returns.
    BlockId join = ir::none;         // The nearest block on every path from it. None is the function's end.
    std::vector<BlockId> deciders;   // The branches on which it is control dependent.
    bool endless = false;            // No path from it returns.
    bool spins = false;              // It heads a loop of such blocks.
    bool repeats = false;            // It lies in a loop.
  };

  enum class Effect : std::uint8_t { None, Acts, Crashes, Ends };
  using EffectOf = std::function<Effect(const ir::Value&)>;

  Flow(const ir::Function& function, const EffectOf& effect_of);

  const ir::ControlFlow& graph() const { return graph_; }
  const std::vector<BlockId>& next(BlockId block) const { return graph_.next()[block]; }
  const Block& operator[](BlockId block) const { return blocks_[block]; }
  bool reaches(BlockId from, BlockId to, BlockId avoided = ir::none) const;
  bool leaves_loop(BlockId block) const;

  // By instruction.
  const Block& around(ir::ValueId at) const { return blocks_[ir::block_of(function_, at)]; }
  const Loop* loop_headed_at(ir::ValueId at) const { return graph_.headed_by(ir::block_of(function_, at)); }
  bool is_in(const Loop& loop, ir::ValueId at) const { return loop.contains(ir::block_of(function_, at)); }

 private:
  ir::Edges drop_crashes(const EffectOf& effect_of);
  void find_endless();
  void find_joins();

  const ir::Function& function_;
  std::vector<Block> blocks_;
  ir::ControlFlow graph_;
};

ir::ValueId condition_of(const ir::Function& function, BlockId block);  // None unless the block ends in a branch.

// Whether the block's branch tests which case a select took, or whether a channel was closed.
bool follows_communication(const ir::Function& function, BlockId block);

}  // namespace chanwatch::fragments
