#pragma once

#include <optional>

#include "static/go/ir.hpp"

// The functions of the standard library that return some value, and do nothing else that a future could see.
namespace chanwatch::futures {

// It panics unless one of its integer arguments is within these.
struct Domain {
  std::size_t argument = 0;
  std::int64_t low = 0;
  std::int64_t high = 0;
  bool only_ends = false;
};

// Nothing if the function is not one of them. Its arguments must also be harmless, and its pointers not nil.
std::optional<std::vector<Domain>> domains_of(const ir::Program& program, const ir::Function& function);

bool never_gives_nil(const ir::Function& function);
bool defines_flag(const ir::Function& function);

// What the program gives a package that its functions may then call, or that makes them panic.
struct Hook {
  std::string package;  // The start of its path.
  std::string reason;
};
std::vector<Hook> hooks_in(const ir::Program& program);

}  // namespace chanwatch::futures
