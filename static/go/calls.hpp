#pragma once

#include <span>
#include <vector>

#include "static/go/ir.hpp"

namespace chanwatch::ir {

// Who may call whom, judged by names and types alone. Threads may share it.
class Calls {
 public:
  using Functions = std::vector<FunctionId>;

  explicit Calls(const Program& program);

  // What a function names, as a callee or as a value, and the other way round.
  const Functions& named_by(FunctionId id) const { return functions_[id].named; }
  const Functions& users(FunctionId id) const { return functions_[id].users; }
  bool is_value(FunctionId id) const { return functions_[id].is_value; }  // Something other than a call names it.
  bool recovers(FunctionId id) const { return functions_[id].recovers; }  // Its own code calls recover.

  const std::vector<SelectorId>& selectors(FunctionId method) const { return functions_[method].selectors; }
  const Functions& invokers(SelectorId selector) const { return invokers_[selector]; }

  // The function and instruction that make a closure of it. None if there is none.
  std::pair<FunctionId, ValueId> maker_of(FunctionId closure) const { return functions_[closure].maker; }

  // All that a call may run: the function that it names, each method of its selector, or each function value of its
  // type. Ascending, and empty for any other value.
  Functions callees(const Function& caller, const Value& call) const;

 private:
  struct Facts {
    Functions named;
    Functions users;
    std::vector<SelectorId> selectors;
    std::pair<FunctionId, ValueId> maker{none, none};
    bool is_value = false;
    bool recovers = false;
  };

  void read(FunctionId id, ValueId at);

  const Program& program_;
  std::vector<Facts> functions_;
  std::vector<Functions> invokers_;  // By selector.
  std::vector<Functions> methods_;   // By selector.
  std::vector<Functions> values_;    // By underlying type.
};

}  // namespace chanwatch::ir
