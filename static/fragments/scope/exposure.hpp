#pragma once

#include <absl/container/flat_hash_set.h>

#include <set>

#include "static/go/ir.hpp"

namespace chanwatch::fragments {

class Heap;

// The functions that code outside a scope may call. In a whole program, the package-level variables that they name
// escape.
class Exposure {
 public:
  explicit Exposure(Heap& heap) : heap_(heap) {}

  void expose(ir::FunctionId function);
  void expose_methods(ir::TypeId type);
  void lose_function(ir::FunctionId function);  // Its value gets to code that the scope does not enter.

  bool is_exposed(ir::FunctionId function) const { return exposed_.contains(function); }
  const std::set<ir::FunctionId>& lost_functions() const { return lost_functions_; }

 private:
  Heap& heap_;
  absl::flat_hash_set<ir::FunctionId> exposed_;
  absl::flat_hash_set<ir::TypeId> exposed_types_;
  std::set<ir::FunctionId> lost_functions_;
};

}  // namespace chanwatch::fragments
