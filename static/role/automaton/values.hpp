#pragma once

#include <map>
#include <set>

#include "static/role/automaton/calculator.hpp"

namespace chanwatch::role {

// The values of one function that can decide a branch or a message, and where they still can.
class Values {
 public:
  Values(const ir::Program& program, const ir::Function& function);

  bool is_variable(ir::ValueId id) const { return variables_.contains(id); }  // An Alloc that is only read and set.
  void forget_dead(Facts& facts, ir::ValueId at);  // Those that nothing reads from that instruction on.
  // The way out, if this If ends a loop or a recursion that counts or ranges, and so does not go on for ever.
  std::optional<std::size_t> exit_of(ir::ValueId branch) const;

 private:
  ir::ValueId counter_in(ir::ValueId id) const;
  bool has_facts(ir::ValueId id) const;
  void find_variables();
  void find_readers();
  std::set<ir::ValueId> live_before(std::int32_t block, ir::ValueId at) const;

  const ir::Program& program_;
  const ir::Function& function_;
  std::set<ir::ValueId> variables_;
  std::vector<bool> reads_;  // The instruction's operands matter.
  std::vector<std::set<ir::ValueId>> live_in_;
  std::map<ir::ValueId, std::set<ir::ValueId>> live_at_;
};

}  // namespace chanwatch::role
