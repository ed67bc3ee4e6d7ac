#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "static/go/instructions.hpp"
#include "static/go/library.hpp"

namespace chanwatch::data {

inline bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

inline bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

inline bool formats(const ir::Function& function) {
  return function.kind == ir::FunctionKind::External && stdlib::function_named(function.name).has(stdlib::Formats);
}

inline const ir::Function* static_callee(const ir::Program& program, const ir::Function& function,
                                         const ir::Value& call) {
  const bool is_named = call.op == ir::Op::Call && function.values[as<ir::Call>(call).callee].op == ir::Op::Function;
  return is_named ? &program.functions[ir::static_callee(function, call)] : nullptr;
}

}  // namespace chanwatch::data
