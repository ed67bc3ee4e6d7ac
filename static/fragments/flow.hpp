#pragma once

#include <functional>

#include "static/go/ir.hpp"

namespace chanwatch::fragments {

using BlockId = std::int32_t;

struct Loop {
  BlockId header = 0;
  std::vector<bool> body;      // By block.
  std::vector<BlockId> exits;  // Its blocks that can leave it.
};

// The control flow of one function, without the branches that lead only to a crash. Those would make every later
// operation depend on them, and would let the end of the process excuse any wait.
class Flow {
 public:
  struct Block {
    std::vector<BlockId> next;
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

  const Block& operator[](BlockId block) const { return blocks_[block]; }
  const std::vector<BlockId>& order() const { return order_; }  // The reachable blocks, in reverse postorder.
  const std::vector<Loop>& loops() const { return loops_; }     // Outer ones first.
  BlockId block_of(ir::ValueId value) const;
  bool leaves_loop(BlockId block) const;

 private:
  void drop_crashes(const EffectOf& effect_of);
  void find_loops();
  void find_endless();
  void find_joins();

  const ir::Function& function_;
  std::vector<Block> blocks_;
  std::vector<std::vector<BlockId>> previous_;
  std::vector<BlockId> order_;
  std::vector<Loop> loops_;
};

// Whether a branch tests which case a select took, or whether a channel was closed.
bool follows_communication(const ir::Function& function, const ir::Value& branch);

}  // namespace chanwatch::fragments
