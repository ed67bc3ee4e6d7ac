#pragma once

#include <string>

#include "static/ltl/program/searching/verify.hpp"

namespace chanwatch::data {

// Through the real front end.
ir::Program load_text(const std::string& source);
std::string example(const std::string& name);

// The same program, but run from another of its functions.
void start_at(ir::Program& program, const std::string& function);

// Follows a counterexample move by move with no reduction, and fails the test unless each move can be made, the cycle
// closes, the run is fair if it must be, and the formula is false of it by the definitions of its operators. A run with
// no cycle is to be false however it goes on, and so is judged as if it stopped.
void replay(const Model& model, const Lasso& lasso, const ltl::Formula& formula, bool fair);

// What a run has shown of its fairness, over one round of its cycle.
class Fairness {
 public:
  void note(const Stepper& stepper, const Move& taken);
  bool holds() const;

 private:
  Slots moved_ = 0;
  Slots always_able_ = ~Slots{0};
  std::vector<Slots> meetings_;
};

}  // namespace chanwatch::data
