#pragma once

#include "static/effects/effects.hpp"

// The SSA initialises packages in the order of their imports. Go goes by their paths, and leaves some orders open.
namespace chanwatch::data {

bool initialises(const ir::Program& program, const ir::Function& function);  // It is its package's initializer.

// The initializers that may see each other's work.
struct Initializers {
  std::vector<ir::FunctionId> functions;
  bool is_ordered = true;  // Otherwise they may run in any order that their imports allow.
};
Initializers dependent_initializers(const ir::Program& program, effects::Effects& effects);

// A package variable that this call of an initializer may use, although it is initialised later. Go does not see what
// is used through an interface, and may then initialise it first or not.
std::optional<std::int32_t> hidden_dependency(const ir::Program& program, effects::Effects& effects,
                                              const ir::Function& initializer, ir::ValueId call);

}  // namespace chanwatch::data
