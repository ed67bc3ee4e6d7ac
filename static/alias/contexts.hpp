#pragma once

#include <tuple>

#include "static/alias/heap.hpp"

namespace chanwatch::alias {

// Decides which functions are analysed once for each caller. Without that, every context's Done channel would alias
// every other, and so would the results of any constructor. A context is a short string of call sites.
class Contexts {
 public:
  struct CallSite {
    ir::FunctionId caller;
    ContextId context;
    ir::ValueId call;
  };

  Contexts(const ir::Program& program, const std::vector<stdlib::Function>& library, Layout& layout);

  ContextId for_call(CallSite site, ir::FunctionId callee);
  ContextId for_method(ContextId box, ir::FunctionId method) const;
  ContextId for_closure(CallSite site, ir::FunctionId function);
  ContextId for_reference(CallSite site, ir::FunctionId function) const;  // A function that captures nothing.

 private:
  // Functions that work together on one object. They share the context of the call that entered them.
  enum class Family : std::uint8_t { None, Context, Timer, Pipe, Sync };
  enum class Verdict : std::uint8_t { Undecided, Shared, Cloned, Constructor };

  Family family_of(ir::FunctionId function) const;
  Verdict verdict(ir::FunctionId function);
  bool constructs(const ir::Function& function);
  ContextId extend(CallSite site);

  const ir::Program& program_;
  const std::vector<stdlib::Function>& library_;
  Layout& layout_;
  std::vector<Family> families_;
  std::vector<Verdict> verdicts_;
  std::vector<std::size_t> sizes_;  // With the function's closures.
  std::vector<std::uint8_t> depths_{0};
  absl::flat_hash_map<std::tuple<ContextId, ir::FunctionId, ir::ValueId>, ContextId> contexts_;
  std::size_t cloned_size_ = 0;
};

}  // namespace chanwatch::alias
