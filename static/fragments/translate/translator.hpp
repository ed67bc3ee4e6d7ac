#pragma once

#include "static/fragments/translate/outside_locks.hpp"

namespace chanwatch::fragments {

// Translates a scope into a system, and slices it on the way. An operation on a primitive is always written. Whatever a
// written step reads is then wanted, and so is each branch that decides whether it runs. Passes repeat until nothing
// more is wanted, and the last one's output is the system.
class Translator {
 public:
  Translator(const Scope& scope, Precision precision)
      : scope_(scope), precision_(std::move(precision)), history_{Demand(scope)} {}

  Translation translate(const Assumptions& assumptions);

 private:
  Translation run_pass(const Assumptions& assumptions);

  const Scope& scope_;
  Precision precision_;
  PassHistory history_;
  OutsideLocks locks_;
};

}  // namespace chanwatch::fragments
