#pragma once

#include "static/futures/symbolic/logic.hpp"

namespace chanwatch::futures {

// Takes a future's silent steps, so that it moves along with its function.
class Follower {
 public:
  Follower(const Spec& spec, Logic& logic);

  FutureFrame enter(Path& path, FutureId future, const std::vector<expr>& arguments);
  const Node& node_of(const Path& path) const { return future_of(path).nodes[path.future.back().at]; }
  const Future& future_of(const Path& path) const { return spec_.futures[path.future.back().future]; }
  bool waits_at_loop(const Path& path) const;  // Or at a recursive call.
  expr value_of(const Path& path, Operand operand, bool is_array = false);
  std::vector<expr> values_of(const Path& path, const std::vector<Operand>& operands, const std::vector<Leaf>& leaves);
  expr is_in_range(const expr& term, const Leaf& leaf);
  bool has_assumed() const { return has_assumed_; }  // That an assertion holds.

  // Takes silent steps up to an action, a choice or a loop. With `leaves_loop` it first leaves the head that it is at.
  std::vector<Path> settle(Path path, bool leaves_loop = false);

  // Moves on from the action that was matched.
  std::vector<Path> pass(Path path, const std::vector<expr>& results = {});
  std::vector<Path> pass(Path path, const Case& taken, const std::vector<expr>& message, const expr& ok);

 private:
  bool step(Path& path, std::vector<Path>& forks);
  expr calculate(Path& path, const Node& node);
  void call(Path& path, const Node& node);
  bool skips_loop(const Path& path) const;
  void skip_loop(FutureFrame& frame);

  const Spec& spec_;
  Logic& logic_;
  std::vector<bool> is_recursive_;
  mutable std::map<const Node*, bool> is_skipped_;
  bool has_assumed_ = false;
};

}  // namespace chanwatch::futures
