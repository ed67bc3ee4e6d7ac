#pragma once

#include "static/futures/library.hpp"
#include "static/ltl/program/formatting.hpp"

namespace chanwatch::futures {

// What the rest of the program may do to a function that is checked on its own.
class Surroundings {
 public:
  explicit Surroundings(const ir::Program& program) : hooks(hooks_in(program)), program_(program), effects_(program) {}

  // Whether a call in the same statement may change what this load reads. Go leaves open which comes first.
  bool is_read_in_open_order(ir::FunctionId function, ir::ValueId load);

  // Whether code that this function does not run may run beside it, or hold a lock while it calls it.
  bool may_interfere_with(ir::FunctionId function);

  // Whether it is a package variable that the library sets, or that keeps what a constructor of the library gave it.
  bool is_never_nil(const ir::Function& function, ir::ValueId address);

  data::Formatting& formatting() { return formatting_; }

  const std::vector<Hook> hooks;

 private:
  const ir::Program& program_;
  data::Effects effects_;
  data::Formatting formatting_{program_, effects_};
  std::map<ir::FunctionId, std::set<ir::ValueId>> open_reads_;
};

}  // namespace chanwatch::futures
