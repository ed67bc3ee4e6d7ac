#pragma once

#include "static/role/automaton/states.hpp"

namespace chanwatch::role {

// Keeps a frame's facts up to date. A test is sure to be able to go either way only if it is of an input on which
// nothing has depended yet.
class Evaluator {
 public:
  Evaluator(Operations& operations, States& states, std::int64_t largest_count)
      : operations_(operations), states_(states), calculator_(operations.program(), largest_count) {}

  Calculator& calculator() { return calculator_; }
  Fact fact(const Frame& frame, ir::ValueId id);
  std::int64_t input_at(Site site);

  void compute(Stack& stack);                         // An instruction that neither branches, calls nor communicates.
  void take_results(Stack& stack, ir::ValueId call);  // Of a call that has not been entered.
  void jump(Frame& frame, std::size_t way);
  // What the outcome says of the value that was compared. False if it cannot be the outcome.
  bool narrow(Frame& frame, ir::ValueId condition, bool holds, const Facts& before);

 private:
  Fact result_of(Stack& stack);
  Fact from_environment(const Stack& stack, ir::TypeId type) const;

  Operations& operations_;
  Flow& flow_ = operations_.flow();
  States& states_;
  Calculator calculator_;
  std::map<Site, std::int64_t> inputs_;
};

}  // namespace chanwatch::role
