#pragma once

#include "static/go/ir.hpp"

namespace chanwatch::ir {

// `func(c) { close(c) }`, as the compiler makes for a go or a defer of close, in the caller's name.
Function wrap_close(const Function& caller, const Value& call);

}  // namespace chanwatch::ir
