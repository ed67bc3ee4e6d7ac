#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "static/checker/system.hpp"

namespace chanwatch::checker {

// A system without calls, returns, defers or Goexit: one procedure for main and one for each that is spawned.
struct FlatSystem {
  System system;
  std::vector<std::vector<bool>> silent;  // By procedure and step: whether the goroutine can no longer communicate.
};

// Inlines every call, and turns tail calls into jumps. Throws cannot_express() for other recursion.
FlatSystem flatten(const System& system, std::string_view language);

// Throws an Error that says where a step is, and that `language` cannot express `what`.
[[noreturn]] void cannot_express(const System& system, StepRef at, std::string_view language, std::string_view what);

// A name with only letters, digits and these marks left in it.
std::string identifier_from(std::string_view name, std::string_view marks);

}  // namespace chanwatch::checker
