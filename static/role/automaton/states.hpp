#pragma once

#include "base/graph_search.hpp"
#include "static/role/automaton/move.hpp"
#include "static/role/automaton/values.hpp"

namespace chanwatch::role {

enum class Unwinding : std::uint8_t { No, Panic, Recovered, Exit };

struct Frame {
  InstanceId instance = 0;
  ir::ValueId at = 0;
  Facts facts;
  std::vector<ir::ValueId> deferred;
  ir::ValueId called_by = ir::none;  // The call or defer statement, in the frame before.
  Unwinding unwinding = Unwinding::No;
  bool is_checked = false;         // This instruction does not panic.
  bool knows_environment = false;  // In the first frame: a test may have depended on arguments or variables.

  Site site() const { return {instance, at}; }
  auto operator<=>(const Frame&) const = default;
};

using Stack = std::vector<Frame>;

// A test depends on the input, or with 0 it may depend on any.
void mark_tested(Stack& stack, std::int64_t input);
inline constexpr std::int64_t environment = 1;  // The input that is the program's arguments and variables.

// Numbers the stacks that a function can have, and makes the moves that lead to them. Number 0 is before its start.
class States {
 public:
  States(Operations& operations, InstanceId root) : operations_(operations) { stacks_.number_of(Stack{{root}}); }

  const Stack& operator[](NodeId node) const { return stacks_[node]; }
  std::size_t size() const { return stacks_.size(); }
  Values& values_of(InstanceId instance);

  Move to(Stack stack, Move::Kind kind = Move::Kind::Silent);
  Move end(const Stack& stack, Move::Kind kind, std::string note = {}) const;  // It leads nowhere.
  Move unsure(Move move);  // The same, where data that is not followed may rule it out.

 private:
  Operations& operations_;
  Flow& flow_ = operations_.flow();
  std::map<ir::FunctionId, Values> values_;
  Numbering<Stack> stacks_;
};

}  // namespace chanwatch::role
