#pragma once

#include <map>
#include <set>
#include <string>

#include "static/effects/formatting.hpp"
#include "static/go/library.hpp"

namespace chanwatch::futures {

// What the rest of the program may do to a function that is checked on its own.
class Environment {
 public:
  explicit Environment(const ir::Program& program);

  // Whether a call in the same statement may change what this load reads. Go leaves open which comes first.
  bool is_read_in_open_order(ir::FunctionId function, ir::ValueId load);

  // Whether code that this function does not run may run beside it, or hold a lock while it calls it.
  bool may_interfere_with(ir::FunctionId function);

  // Whether it is a package variable that the library sets, or that keeps what a constructor of the library gave it.
  bool is_never_nil(const ir::Function& function, ir::ValueId address);

  effects::Formatting& formatting() { return formatting_; }

  // Empty unless the program gives the function's package something that it may call, or that makes it panic.
  std::string hook_in(const stdlib::Function& function) const;

 private:
  const ir::Program& program_;
  effects::Effects effects_;
  effects::Formatting formatting_{program_, effects_};
  std::map<stdlib::Package, std::string> hooks_;
  std::map<ir::FunctionId, std::set<ir::ValueId>> open_reads_;
};

}  // namespace chanwatch::futures
