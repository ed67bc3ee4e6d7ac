#pragma once

#include "static/futures/conformance/calls.hpp"
#include "static/futures/conformance/cuts.hpp"

namespace chanwatch::futures {

// Runs a function symbolically, with the functions that it calls, and has its future follow. Each is used once.
class Executor {
 public:
  using Loops = std::set<std::pair<ir::FunctionId, ir::BlockId>>;
  enum class Goal : std::uint8_t {
    Proof,   // Covers every run, through invariants. The verdict is holds or unknown.
    Search,  // Unrolls the loops, fewest rounds first, for a departure. The verdict is fails or unknown.
  };

  Executor(const Subject& subject, Changes& changes, Premises premises, Goal goal);

  Conformance run();
  const Loops& silent_loops() const { return silent_loops_; }  // That can go round without an action.

 private:
  void start();
  void follow(Path path);
  bool step(Path& path);
  bool branch(Path& path, const expr& condition);
  bool jump(Path& path, std::size_t way);
  void reach_header(Path path, const ir::Loop& loop, bool repeats);
  bool may_act(ir::FunctionId id);
  bool may_act(const ir::Function& function, const ir::Block& block);

  Context context_;
  Logic& logic_ = context_.logic;
  Memory& memory_ = context_.memory;
  std::deque<Path> work_;
  Obligations obligations_;
  Evaluator evaluator_{context_, obligations_};
  Actions actions_{context_, obligations_, evaluator_, work_};
  Calls calls_{context_, obligations_, evaluator_, actions_};
  std::optional<Cuts> cuts_;  // Only in a proof.
  std::size_t steps_taken_ = 0;
  std::map<ir::FunctionId, bool> acting_functions_;
  bool has_silent_future_loop_ = false;
  Loops silent_loops_;
};

}  // namespace chanwatch::futures
